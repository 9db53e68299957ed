description: |
  The inclusive prefix sum of a list of integers. It needs nothing but Python's standard library.

category: scan
lang: py
gpus: [CPU]

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}

tests:
  - {size: 1, seed: 1}
  - {size: 127, seed: 2}
  - {size: 1024, seed: 3}
  - {size: 5000, seed: 4}

benchmarks:
  - {size: 10000, seed: 5}
  - {size: 50000, seed: 6}

ranking_by: geom
