#pragma once

// Writes the transpose of `input`, which is `rows` by `cols`, to `output`. Both are row-major, in device memory.
void custom_kernel(const float* input, float* output, int rows, int cols);
