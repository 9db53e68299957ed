description: |
  The softmax of each row of a float32 matrix, in CUDA. Logits lie between -scale and scale.

category: normalization
lang: cu
gpus: [NVIDIA]

files:
  - {name: submission.cu, source: "@SUBMISSION@"}
  - {name: task.hpp, source: ../softmax-cpp/task.hpp}
  - {name: eval.cu, source: ../softmax-cpp/eval.cpp}

config:
  sources: [eval.cu, submission.cu]

tests:
  - {rows: 1, cols: 1, scale: 4, seed: 1}
  - {rows: 7, cols: 33, scale: 4, seed: 2}
  - {rows: 64, cols: 1000, scale: 4, seed: 3}
  - {rows: 16, cols: 257, scale: 200, seed: 4}

benchmarks:
  - {rows: 4096, cols: 1024, scale: 4, seed: 5}
  - {rows: 1024, cols: 8192, scale: 4, seed: 6}

ranking_by: geom
