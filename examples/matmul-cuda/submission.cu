// A block computes a 64 by 64 tile of c from slices of a and b in shared memory. Each thread keeps 4 by 4 of it
// in registers, so that eight loads feed sixteen multiply-adds.
#include <cstddef>

#include "task.hpp"

constexpr int k_tile = 64;
constexpr int k_slice = 16;
constexpr int k_side = 16;
constexpr int k_share = k_tile / k_side;

// Gives zero outside the matrix, so that tiles at its edges need no code of their own.
__device__ float load(const float* matrix, int rows, int cols, int row, int col) {
    return row < rows && col < cols ? matrix[static_cast<std::size_t>(row) * cols + col] : 0.0F;
}

__global__ void matmul_tiled(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int m,
                             int n, int k) {
    __shared__ float a_slice[k_tile][k_slice];
    __shared__ float b_slice[k_slice][k_tile];
    const int x = threadIdx.x;
    const int y = threadIdx.y;
    const int row = blockIdx.y * k_tile + y;
    const int col = blockIdx.x * k_tile + x;

    float sums[k_share][k_share] = {};
    for (int start = 0; start < k; start += k_slice) {
        for (int i = 0; i < k_share; ++i) {
            a_slice[y + i * k_side][x] = load(a, m, k, row + i * k_side, start + x);
            b_slice[y][x + i * k_side] = load(b, k, n, start + y, col + i * k_side);
        }
        __syncthreads();
        for (int step = 0; step < k_slice; ++step) {
            for (int i = 0; i < k_share; ++i) {
                for (int j = 0; j < k_share; ++j) {
                    sums[i][j] += a_slice[y + i * k_side][step] * b_slice[step][x + j * k_side];
                }
            }
        }
        __syncthreads();
    }

    for (int i = 0; i < k_share; ++i) {
        for (int j = 0; j < k_share; ++j) {
            if (row + i * k_side < m && col + j * k_side < n) {
                c[static_cast<std::size_t>(row + i * k_side) * n + col + j * k_side] = sums[i][j];
            }
        }
    }
}

void custom_kernel(const float* a, const float* b, float* c, int m, int n, int k) {
    static_assert(k_slice == k_side, "a thread loads one column of a's slice and one row of b's");
    const dim3 blocks((n + k_tile - 1) / k_tile, (m + k_tile - 1) / k_tile);
    const dim3 threads(k_side, k_side);
    matmul_tiled<<<blocks, threads>>>(a, b, c, m, n, k);
}
