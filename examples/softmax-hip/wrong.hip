// Wrong: it gives a row one wavefront of 64 lanes, but its shuffles were ported from CUDA and span only 32.
#include <cfloat>
#include <cstddef>

#include <hip/hip_runtime.h>

#include "task.hpp"

constexpr int k_threads = 64;

__global__ void softmax_rows(const float* __restrict__ input, float* __restrict__ output, int cols) {
    input += static_cast<std::size_t>(blockIdx.x) * cols;
    output += static_cast<std::size_t>(blockIdx.x) * cols;

    float largest = -FLT_MAX;
    for (int col = threadIdx.x; col < cols; col += k_threads) {
        largest = fmaxf(largest, input[col]);
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        largest = fmaxf(largest, __shfl_xor(largest, distance));
    }

    float sum = 0;
    for (int col = threadIdx.x; col < cols; col += k_threads) {
        sum += expf(input[col] - largest);
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        sum += __shfl_xor(sum, distance);
    }

    for (int col = threadIdx.x; col < cols; col += k_threads) {
        output[col] = expf(input[col] - largest) / sum;
    }
}

void custom_kernel(const float* input, float* output, int rows, int cols) {
    softmax_rows<<<rows, k_threads>>>(input, output, cols);
}
