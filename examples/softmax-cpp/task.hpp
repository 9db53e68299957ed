#pragma once

// Writes the softmax of each row of `input` to `output`. Both are row-major, `rows` by `cols`, in device memory.
void custom_kernel(const float* input, float* output, int rows, int cols);
