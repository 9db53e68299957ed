description: |
  RMS normalisation of each row of a float32 matrix, in PyTorch: x / sqrt(mean(x * x) + eps) * weight.
  The entries of x have the deviation 10^exponent. It runs on a GPU if there is one, else on the CPU.

category: normalization
lang: py

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}

tests:
  - {rows: 1, cols: 8, exponent: 0, seed: 1}
  - {rows: 33, cols: 1000, exponent: 0, seed: 2}
  - {rows: 16, cols: 512, exponent: -3, seed: 3}

benchmarks:
  - {rows: 256, cols: 4096, exponent: 0, seed: 4}

ranking_by: geom
