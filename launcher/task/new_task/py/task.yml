description: |
  The transpose of a matrix. For a GPU, make tensors in reference.py and name the GPU below.

lang: py
gpus: [CPU]

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}

tests:
  - {rows: 1, cols: 1, seed: 1}
  - {rows: 33, cols: 7, seed: 2}
  - {rows: 100, cols: 257, seed: 3}

benchmarks:
  - {rows: 64, cols: 64, seed: 4}

ranking_by: geom
