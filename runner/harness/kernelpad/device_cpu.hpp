#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <new>

#include <unistd.h>

// The device layer where the device is the host. device.hpp states the contracts.
namespace kernelpad::harness::device {

// What CUDA and HIP promise, so that aligned vector loads are safe everywhere.
inline constexpr std::align_val_t k_alignment{256};

[[nodiscard]] inline void* allocate(std::size_t bytes) {
    return ::operator new(bytes, k_alignment);
}
inline void release(void* memory) noexcept {
    ::operator delete(memory, k_alignment);
}

inline void upload(void* to, const void* from, std::size_t bytes) {
    std::memcpy(to, from, bytes);
}
inline void download(void* to, const void* from, std::size_t bytes) {
    std::memcpy(to, from, bytes);
}

inline void fill(void* memory, int byte, std::size_t bytes) {
    std::memset(memory, byte, bytes);
    // Nothing ever reads the bytes that flush the cache, and the compiler must not notice.
    asm volatile("" : : "r"(memory) : "memory");
}

// The last level is shared with other programs and may be hundreds of megabytes, so only L2 is flushed.
[[nodiscard]] inline std::size_t cache_flush_bytes() {
    constexpr long if_unknown = 2L << 20;
    return 2 * static_cast<std::size_t>(std::max(::sysconf(_SC_LEVEL2_CACHE_SIZE), if_unknown));
}

class Stopwatch {
public:
    void start() { m_start = Clock::now(); }
    [[nodiscard]] double stop() const {
        return std::chrono::duration<double, std::nano>(Clock::now() - m_start).count();
    }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point m_start;
};

inline void push_marker(const char* /*name*/) {}
inline void pop_marker() {}

}  // namespace kernelpad::harness::device
