// Each row gets one block. The reduction is a tree in shared memory, which suits wavefronts of 32 and of 64 lanes.
#include <cfloat>
#include <cstddef>

#include <hip/hip_runtime.h>

#include "task.hpp"

constexpr int k_threads = 256;

// Every thread of the block gets the result.
template <typename Combine>
__device__ float reduce(float value, Combine combine) {
    __shared__ float partial[k_threads];
    partial[threadIdx.x] = value;
    __syncthreads();
    for (unsigned half = k_threads / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) {
            partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
        }
        __syncthreads();
    }
    value = partial[0];
    __syncthreads();
    return value;
}

__global__ void softmax_rows(const float* __restrict__ input, float* __restrict__ output, int cols) {
    input += static_cast<std::size_t>(blockIdx.x) * cols;
    output += static_cast<std::size_t>(blockIdx.x) * cols;

    float largest = -FLT_MAX;
    for (int col = threadIdx.x; col < cols; col += k_threads) {
        largest = fmaxf(largest, input[col]);
    }
    largest = reduce(largest, [](float a, float b) { return fmaxf(a, b); });

    float sum = 0;
    for (int col = threadIdx.x; col < cols; col += k_threads) {
        sum += expf(input[col] - largest);
    }
    const float scale = 1 / reduce(sum, [](float a, float b) { return a + b; });

    for (int col = threadIdx.x; col < cols; col += k_threads) {
        output[col] = expf(input[col] - largest) * scale;
    }
}

void custom_kernel(const float* input, float* output, int rows, int cols) {
    softmax_rows<<<rows, k_threads>>>(input, output, cols);
}
