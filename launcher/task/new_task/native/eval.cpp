#include <cstddef>
#include <vector>

#include <kernelpad/harness.hpp>

#include "task.hpp"

using namespace kernelpad::harness;

// An object of this class holds one input, and the room for its output.
class Transpose {
public:
    Transpose(const Case& parameters, Random& random)
        : m_rows(parameters.size("rows")),
          m_cols(parameters.size("cols")),
          m_values(random.uniform(std::size_t{1} * m_rows * m_cols, -1, 1)),
          m_input(m_values),
          m_output(m_values.size()) {}

    // This is what is timed.
    void run() { custom_kernel(m_input.data(), m_output.data(), m_rows, m_cols); }

    [[nodiscard]] Mismatch check() const {
        std::vector<float> expected(m_values.size());
        for (std::size_t i = 0; i < m_values.size(); ++i) {
            expected[i % m_cols * m_rows + i / m_cols] = m_values[i];
        }
        return compare(m_output.to_host(), expected, {.relative = 0, .absolute = 0});
    }

private:
    int m_rows;
    int m_cols;
    std::vector<float> m_values;
    Buffer<float> m_input;
    Buffer<float> m_output;
};

int main(int argc, char** argv) {
    return evaluate<Transpose>(argc, argv);
}
