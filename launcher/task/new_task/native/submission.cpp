#include <algorithm>

#include "task.hpp"

#ifndef TILE
#define TILE 8
#endif

// The kernel moves one tile at a time, so that what is written stays in the cache.
void custom_kernel(const float* input, float* output, int rows, int cols) {
    for (int top = 0; top < rows; top += TILE) {
        for (int left = 0; left < cols; left += TILE) {
            for (int row = top; row < std::min(top + TILE, rows); ++row) {
                for (int col = left; col < std::min(left + TILE, cols); ++col) {
                    output[col * rows + row] = input[row * cols + col];
                }
            }
        }
    }
}
