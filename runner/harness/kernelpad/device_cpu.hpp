#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <new>
#include <system_error>

#include <sys/mman.h>
#include <unistd.h>

// The device layer where the device is the host. device.hpp states the contracts.
namespace kernelpad::harness::device {

// CUDA and HIP promise this alignment, so that aligned vector loads are safe everywhere.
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

inline void copy(void* to, const void* from, std::size_t bytes) {
    std::memcpy(to, from, bytes);
}
inline void wait() {}
inline void call_on_stream(void (*function)(void*), void* argument) {
    function(argument);
}

class SharedBlock {
public:
    SharedBlock(std::size_t bytes, int descriptor)
        : m_bytes(bytes), m_descriptor(descriptor < 0 ? ::memfd_create("audit", 0) : descriptor) {
        const bool is_sized = descriptor >= 0 || ::ftruncate(m_descriptor, static_cast<off_t>(bytes)) == 0;
        // The pages are mapped now, so that no round pays for them.
        constexpr int flags = MAP_SHARED | MAP_POPULATE;
        m_data = is_sized ? ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, m_descriptor, 0) : MAP_FAILED;
        if (m_data == MAP_FAILED) {
            throw std::system_error(errno, std::generic_category(), "cannot share memory");
        }
    }
    SharedBlock(const SharedBlock&) = delete;
    SharedBlock& operator=(const SharedBlock&) = delete;
    ~SharedBlock() {
        ::munmap(m_data, m_bytes);
        ::close(m_descriptor);
    }

    [[nodiscard]] char* data() const { return static_cast<char*>(m_data); }
    [[nodiscard]] int descriptor() const { return m_descriptor; }

private:
    std::size_t m_bytes;
    int m_descriptor;
    void* m_data;
};

class Stopwatch {
public:
    template <typename TimedRun>
    void choose_method(const TimedRun& /*timed_run*/) {}
    void use_host() {}
    [[nodiscard]] static const char* method() { return "host"; }
    [[nodiscard]] static bool was_fair() { return true; }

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
