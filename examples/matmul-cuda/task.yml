description: |
  The product of two float32 matrices, m by k and k by n, in CUDA.

category: gemm
lang: cu
gpus: [NVIDIA]

files:
  - {name: submission.cu, source: "@SUBMISSION@"}
  - {name: task.hpp, source: task.hpp}
  - {name: eval.cu, source: eval.cu}

config:
  sources: [eval.cu, submission.cu]

tests:
  - {m: 1, n: 1, k: 1, seed: 1}
  - {m: 64, n: 64, k: 64, seed: 2}
  - {m: 128, n: 192, k: 48, seed: 3}
  - {m: 67, n: 131, k: 45, seed: 4}

benchmarks:
  - {m: 1024, n: 1024, k: 1024, seed: 5}
  - {m: 4096, n: 512, k: 2048, seed: 6}

ranking_by: geom
