// Wrong: it saves the pass that finds the largest logit, so the exponential overflows on large ones.
#include <cmath>

#include "task.hpp"

void custom_kernel(const float* input, float* output, int rows, int cols) {
    for (int row = 0; row < rows; ++row, input += cols, output += cols) {
        float sum = 0;
        for (int col = 0; col < cols; ++col) {
            output[col] = std::exp(input[col]);
            sum += output[col];
        }
        for (int col = 0; col < cols; ++col) {
            output[col] /= sum;
        }
    }
}
