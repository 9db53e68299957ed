#include <algorithm>
#include <cmath>

#include "task.hpp"

void custom_kernel(const float* input, float* output, int rows, int cols) {
    for (int row = 0; row < rows; ++row, input += cols, output += cols) {
        // With the largest logit taken off, no exponential can overflow.
        const float largest = *std::max_element(input, input + cols);
        float sum = 0;
        for (int col = 0; col < cols; ++col) {
            output[col] = std::exp(input[col] - largest);
            sum += output[col];
        }
        const float scale = 1 / sum;
        for (int col = 0; col < cols; ++col) {
            output[col] *= scale;
        }
    }
}
