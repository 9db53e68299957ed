#include <cstddef>
#include <vector>

#include <kernelpad/harness.hpp>

#include "task.hpp"

namespace {

using namespace kernelpad::harness;

// The reference runs on the device, because every ranked run is checked and the host would take seconds for each.
__global__ void reference_product(const float* a, const float* b, double* c, int m, int n, int k) {
    const std::size_t index = static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
    const std::size_t row = index / n;
    const std::size_t col = index % n;
    if (row < static_cast<std::size_t>(m)) {
        double sum = 0;
        for (std::size_t i = 0; i < static_cast<std::size_t>(k); ++i) {
            sum += static_cast<double>(a[row * k + i]) * b[i * n + col];
        }
        c[index] = sum;
    }
}

class Matmul {
public:
    Matmul(const Case& parameters, Random& random)
        : m_rows(parameters.size("m")),
          m_cols(parameters.size("n")),
          m_depth(parameters.size("k")),
          m_host_a(random.uniform(std::size_t{1} * m_rows * m_depth, -1, 1)),
          m_host_b(random.uniform(std::size_t{1} * m_depth * m_cols, -1, 1)),
          m_a(m_host_a),
          m_b(m_host_b),
          m_c(std::size_t{1} * m_rows * m_cols) {}

    void run() { custom_kernel(m_a.data(), m_b.data(), m_c.data(), m_rows, m_cols, m_depth); }

    // Rounding in float32 grows with the length of the sum.
    [[nodiscard]] Mismatch check() const {
        return compare(m_c.to_host(), reference(), {.relative = 1e-5, .absolute = 1e-6 * m_depth});
    }

private:
    // The reference reads fresh copies, because the kernel may have overwritten its inputs.
    [[nodiscard]] std::vector<double> reference() const {
        constexpr unsigned threads = 256;
        const Buffer<float> a(m_host_a);
        const Buffer<float> b(m_host_b);
        Buffer<double> c(m_c.size());
        const auto blocks = static_cast<unsigned>((c.size() + threads - 1) / threads);
        reference_product<<<blocks, threads>>>(a.data(), b.data(), c.data(), m_rows, m_cols, m_depth);
        device::check(cudaGetLastError(), "launch the reference");
        return c.to_host();
    }

    int m_rows;
    int m_cols;
    int m_depth;
    std::vector<float> m_host_a;
    std::vector<float> m_host_b;
    Buffer<float> m_a;
    Buffer<float> m_b;
    Buffer<float> m_c;
};

}  // namespace

int main(int argc, char** argv) {
    return evaluate<Matmul>(argc, argv);
}
