description: |
  The transpose of a float32 matrix.

lang: $LANG
gpus: [$GPU]

files:
  - {name: submission.$LANG, source: "@SUBMISSION@"}
  - {name: task.hpp, source: task.hpp}
  - {name: eval.$LANG, source: eval.$LANG}

config:
  sources: [eval.$LANG, submission.$LANG]

tests:
  - {rows: 1, cols: 1, seed: 1}
  - {rows: 33, cols: 7, seed: 2}
  - {rows: 100, cols: 257, seed: 3}

benchmarks:
  - {rows: 512, cols: 512, seed: 4, work: {bytes: 2097152}}

ranking_by: geom
