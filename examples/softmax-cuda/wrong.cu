// Wrong: a shuffle reaches only its own warp, so each warp divides by its own share of the row's sum.
#include <cfloat>
#include <cstddef>

#include "task.hpp"

constexpr int k_threads = 256;

__global__ void softmax_rows(const float* __restrict__ input, float* __restrict__ output, int cols) {
    input += static_cast<std::size_t>(blockIdx.x) * cols;
    output += static_cast<std::size_t>(blockIdx.x) * cols;

    float largest = -FLT_MAX;
    for (int col = threadIdx.x; col < cols; col += k_threads) {
        largest = fmaxf(largest, input[col]);
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        largest = fmaxf(largest, __shfl_xor_sync(0xFFFFFFFF, largest, distance));
    }

    float sum = 0;
    for (int col = threadIdx.x; col < cols; col += k_threads) {
        sum += expf(input[col] - largest);
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        sum += __shfl_xor_sync(0xFFFFFFFF, sum, distance);
    }

    for (int col = threadIdx.x; col < cols; col += k_threads) {
        output[col] = expf(input[col] - largest) / sum;
    }
}

void custom_kernel(const float* input, float* output, int rows, int cols) {
    softmax_rows<<<rows, k_threads>>>(input, output, cols);
}
