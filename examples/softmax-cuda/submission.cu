// Each row gets one block. Warps reduce with shuffles and meet in shared memory.
#include <cfloat>
#include <cstddef>

#include "task.hpp"

constexpr int k_threads = 256;
constexpr int k_lanes = 32;
constexpr int k_warps = k_threads / k_lanes;

// Every thread of the block gets the result.
template <typename Combine>
__device__ float reduce(float value, Combine combine) {
    __shared__ float partial[k_warps];
    for (int distance = k_lanes / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, distance));
    }
    if (threadIdx.x % k_lanes == 0) {
        partial[threadIdx.x / k_lanes] = value;
    }
    __syncthreads();
    value = partial[0];
    for (int warp = 1; warp < k_warps; ++warp) {
        value = combine(value, partial[warp]);
    }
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
