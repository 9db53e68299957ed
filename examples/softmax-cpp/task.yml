description: |
  The softmax of each row of a float32 matrix, on the CPU. Logits lie between -scale and scale.

category: normalization
lang: cpp
gpus: [CPU]

files:
  - {name: submission.cpp, source: "@SUBMISSION@"}
  - {name: task.hpp, source: task.hpp}
  - {name: eval.cpp, source: eval.cpp}

config:
  sources: [eval.cpp, submission.cpp]

tests:
  - {rows: 1, cols: 1, scale: 4, seed: 1}
  - {rows: 7, cols: 33, scale: 4, seed: 2}
  - {rows: 64, cols: 1000, scale: 4, seed: 3}
  - {rows: 16, cols: 257, scale: 200, seed: 4}

benchmarks:
  - {rows: 256, cols: 256, scale: 4, seed: 5}
  - {rows: 64, cols: 4096, scale: 4, seed: 6}

ranking_by: geom
