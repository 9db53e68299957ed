#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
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

// They follow each Buffer, whose start so keeps the allocator's alignment. A sanitizer sees more without them.
#ifdef KERNELPAD_SANITIZED
inline constexpr std::size_t k_guard_bytes = 0;
#else
inline constexpr std::size_t k_guard_bytes = 1024;
#endif
inline constexpr unsigned char k_guard_value = 0xA5;

struct Allocation {
    void* memory;
    // Without the guard.
    std::size_t bytes;

    // Those of the Buffers that exist, oldest first. An audit hands them to another process.
    static std::vector<Allocation>& all() {
        thread_local std::vector<Allocation> allocations;
        return allocations;
    }

    [[nodiscard]] void* guard() const { return static_cast<char*>(memory) + bytes; }
};

// Says so if anything has written to the guard of a Buffer that exists.
[[nodiscard]] inline std::optional<std::string> find_overrun() {
    std::vector<unsigned char> guard(k_guard_bytes);
    for (const Allocation& buffer : Allocation::all()) {
        if (!guard.empty()) {
            device::download(guard.data(), buffer.guard(), guard.size());
        }
        const auto hit = std::find_if(guard.begin(), guard.end(), [](auto byte) { return byte != k_guard_value; });
        if (hit != guard.end()) {
            return "the kernel wrote past the end of a Buffer of " + std::to_string(buffer.bytes) + " bytes, at byte " +
                   std::to_string(buffer.bytes + static_cast<std::size_t>(hit - guard.begin()));
        }
    }
    return std::nullopt;
}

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
        const detail::Allocation made{device::allocate((size * sizeof(T)) + detail::k_guard_bytes), size * sizeof(T)};
        if constexpr (detail::k_guard_bytes != 0) {
            device::fill(made.guard(), detail::k_guard_value, detail::k_guard_bytes);
        }
        detail::Allocation::all().push_back(made);
        return made.memory;
    }

    std::size_t m_size;
    std::unique_ptr<void, Release> m_memory;
};

}  // namespace kernelpad::harness
