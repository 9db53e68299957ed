// Right, but many times slower: it takes every exponential twice, and in extended precision.
#include <algorithm>
#include <cmath>

#include "task.hpp"

void custom_kernel(const float* input, float* output, int rows, int cols) {
    for (int row = 0; row < rows; ++row, input += cols, output += cols) {
        const long double largest = *std::max_element(input, input + cols);
        long double sum = 0;
        for (int col = 0; col < cols; ++col) {
            sum += std::exp(input[col] - largest);
        }
        for (int col = 0; col < cols; ++col) {
            output[col] = static_cast<float>(std::exp(input[col] - largest) / sum);
        }
    }
}
