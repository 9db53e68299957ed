#pragma once

// c = a * b, where a is m by k, b is k by n and c is m by n. All are row-major, in device memory.
void custom_kernel(const float* a, const float* b, float* c, int m, int n, int k);
