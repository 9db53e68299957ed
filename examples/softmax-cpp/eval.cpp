// The softmax task for every device: the CUDA and HIP examples compile this same file.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <vector>

#include <kernelpad/harness.hpp>

#include "task.hpp"

namespace {

using namespace kernelpad::harness;

class Softmax {
public:
    Softmax(const Case& parameters, Random& random)
        : m_rows(parameters.size("rows")),
          m_cols(parameters.size("cols")),
          m_logits(random.uniform(std::size_t{1} * m_rows * m_cols, -parameters.number("scale"),
                                  parameters.number("scale"))),
          m_input(m_logits),
          m_output(m_logits.size()) {}

    void run() { custom_kernel(m_input.data(), m_output.data(), m_rows, m_cols); }

    [[nodiscard]] Mismatch check() const {
        return compare(m_output.to_host(), reference(), {.relative = 1e-4, .absolute = 1e-9});
    }

private:
    // The reference reads the host's copy, which the kernel cannot have changed.
    [[nodiscard]] std::vector<double> reference() const {
        std::vector<double> values(m_logits.begin(), m_logits.end());
        for (auto row = values.begin(); row != values.end(); row += m_cols) {
            const double largest = *std::max_element(row, row + m_cols);
            double sum = 0;
            std::for_each(row, row + m_cols, [&](double& value) { sum += value = std::exp(value - largest); });
            std::for_each(row, row + m_cols, [&](double& value) { value /= sum; });
        }
        return values;
    }

    int m_rows;
    int m_cols;
    std::vector<float> m_logits;
    Buffer<float> m_input;
    Buffer<float> m_output;
};

}  // namespace

int main(int argc, char** argv) {
    Options options;
#ifdef KERNELPAD_CPU
    // A shared CPU seldom gets as steady as the rule asks, and an example should not keep anyone waiting.
    options.stop.time_budget = std::chrono::milliseconds(300);
#endif
    return evaluate<Softmax>(argc, argv, options);
}
