// Wrong: k / k_tile rounds down, so the end of each sum is lost unless the tile divides k.
#include <cstddef>

#include "task.hpp"

constexpr int k_tile = 16;

__global__ void matmul_tiled(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int m,
                             int n, int k) {
    __shared__ float a_tile[k_tile][k_tile];
    __shared__ float b_tile[k_tile][k_tile];
    const int x = threadIdx.x;
    const int y = threadIdx.y;
    const int row = blockIdx.y * k_tile + y;
    const int col = blockIdx.x * k_tile + x;

    float sum = 0;
    for (int tile = 0; tile < k / k_tile; ++tile) {
        a_tile[y][x] = row < m ? a[static_cast<std::size_t>(row) * k + tile * k_tile + x] : 0.0F;
        b_tile[y][x] = col < n ? b[static_cast<std::size_t>(tile * k_tile + y) * n + col] : 0.0F;
        __syncthreads();
        for (int step = 0; step < k_tile; ++step) {
            sum += a_tile[y][step] * b_tile[step][x];
        }
        __syncthreads();
    }
    if (row < m && col < n) {
        c[static_cast<std::size_t>(row) * n + col] = sum;
    }
}

void custom_kernel(const float* a, const float* b, float* c, int m, int n, int k) {
    const dim3 blocks((n + k_tile - 1) / k_tile, (m + k_tile - 1) / k_tile);
    const dim3 threads(k_tile, k_tile);
    matmul_tiled<<<blocks, threads>>>(a, b, c, m, n, k);
}
