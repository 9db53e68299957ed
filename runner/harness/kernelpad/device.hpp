#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

// The compiler picks the device. Each layer has, in namespace `device`:
//   allocate, release, upload, download, fill   device memory; never called for zero bytes
//   copy, wait                                  within the device, and until it is idle
//   SharedBlock                                 new memory, or that of another process's descriptor; never released
//   cache_flush_bytes                           how much to write so that no input is left in the cache
//   Stopwatch                                   the nanoseconds of all work between start() and stop()
//   push_marker, pop_marker                     a range that the vendor's profiler shows
#if defined(__HIPCC__) || defined(__HIP__)
#define KERNELPAD_HIP 1
#include "device_gpu.hpp"
#elif defined(__CUDACC__) || defined(__NVCC__)
#define KERNELPAD_CUDA 1
#include "device_gpu.hpp"
#else
#define KERNELPAD_CPU 1
#include "device_cpu.hpp"
#endif

namespace kernelpad::harness {

namespace detail {

struct Allocation {
    void* memory;
    std::size_t bytes;

    // Those of the Buffers that exist, oldest first. An audit hands them to another process.
    static std::vector<Allocation>& all() {
        thread_local std::vector<Allocation> allocations;
        return allocations;
    }
};

}  // namespace detail

// An array in the device's memory.
template <typename T>
class Buffer {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    // An output. All its bits are set, which is NaN or -1, so that what the kernel leaves unwritten shows.
    explicit Buffer(std::size_t size) : m_size(size), m_memory(allocate(size)) { fill_bytes(0xFF); }

    // An input.
    explicit Buffer(const std::vector<T>& values) : m_size(values.size()), m_memory(allocate(m_size)) {
        if (m_size != 0) {
            device::upload(data(), values.data(), m_size * sizeof(T));
        }
    }

    [[nodiscard]] T* data() { return static_cast<T*>(m_memory.get()); }
    [[nodiscard]] const T* data() const { return static_cast<const T*>(m_memory.get()); }
    [[nodiscard]] std::size_t size() const { return m_size; }

    void fill_bytes(int byte) {
        if (m_size != 0) {
            device::fill(data(), byte, m_size * sizeof(T));
        }
    }

    [[nodiscard]] std::vector<T> to_host() const {
        std::vector<T> values(m_size);
        if (m_size != 0) {
            device::download(values.data(), data(), m_size * sizeof(T));
        }
        return values;
    }

private:
    struct Release {
        void operator()(void* memory) const noexcept {
            std::erase_if(detail::Allocation::all(), [memory](const auto& one) { return one.memory == memory; });
            device::release(memory);
        }
    };

    static void* allocate(std::size_t size) {
        if (size == 0) {
            return nullptr;
        }
        detail::Allocation::all().push_back({device::allocate(size * sizeof(T)), size * sizeof(T)});
        return detail::Allocation::all().back().memory;
    }

    std::size_t m_size;
    std::unique_ptr<void, Release> m_memory;
};

}  // namespace kernelpad::harness
