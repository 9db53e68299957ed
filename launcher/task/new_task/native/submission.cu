#include "task.hpp"

// The tile's side may be at most 32, since a block has a thread for each value of its tile.
#ifndef TILE
#define TILE 16
#endif

__global__ void transpose(const float* input, float* output, int rows, int cols) {
    const int row = blockIdx.y * TILE + threadIdx.y;
    const int col = blockIdx.x * TILE + threadIdx.x;
    if (row < rows && col < cols) {
        output[col * rows + row] = input[row * cols + col];
    }
}

void custom_kernel(const float* input, float* output, int rows, int cols) {
    const dim3 blocks((cols + TILE - 1) / TILE, (rows + TILE - 1) / TILE);
    transpose<<<blocks, dim3(TILE, TILE)>>>(input, output, rows, cols);
}
