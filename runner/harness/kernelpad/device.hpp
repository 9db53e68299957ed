#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "element_type.hpp"
#include "random.hpp"

// The compiler picks the device. Each layer has, in namespace `device`:
//   allocate, release, upload, download, fill   device memory; never called for zero bytes
//   copy, wait                                  within the device, and until it is idle
//   SharedBlock                                 new memory, or that of another process's descriptor
//   call_on_stream                              later work on the default stream waits for that host function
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

// Guard bytes lie only behind a Buffer, so that its start keeps the allocator's alignment. A build with a sanitizer has
// none, because they would hide an overrun from it.
#ifdef KERNELPAD_SANITIZED
inline constexpr std::size_t k_guard_bytes = 0;
#else
inline constexpr std::size_t k_guard_bytes = 1024;
#endif

// An audit's player makes its Buffers in memory that it shares with the referee. Without a base the arena only counts,
// which tells the referee where they lie.
struct Arena {
    char* base = nullptr;
    std::size_t used = 0;

    static Arena& current() {
        thread_local Arena arena;
        return arena;
    }

    // Returns the offset of that much room, aligned as CUDA and HIP align theirs.
    std::size_t take(std::size_t bytes) { return std::exchange(used, used + ((bytes + 255) / 256 * 256)); }
};

struct Allocation {
    void* memory;
    // The size leaves out the guard.
    std::size_t bytes;
    // No other Buffer that exists has the same number.
    std::size_t number;
    // This is its place in the arena.
    std::size_t offset;
    ElementType type;

    // The allocations of all Buffers that exist, oldest first.
    static std::vector<Allocation>& all() {
        thread_local std::vector<Allocation> allocations;
        return allocations;
    }

    [[nodiscard]] static std::size_t free_number() {
        std::size_t number = 0;
        while (std::any_of(all().begin(), all().end(), [&](const Allocation& one) { return one.number == number; })) {
            ++number;
        }
        return number;
    }

    [[nodiscard]] void* guard() const { return static_cast<char*>(memory) + bytes; }

    // The even bytes differ from place to place and from Buffer to Buffer, so that `out[n] = in[n]` changes them. The
    // odd bytes make every floating-point value tiny and of like size, so that `out[n] += in[n]` is not rounded away.
    [[nodiscard]] std::vector<unsigned char> guard_pattern() const {
        std::vector<unsigned char> pattern(k_guard_bytes, 0xA5);
        Random random(0);
        for (std::size_t i = 0; i < pattern.size(); i += 2) {
            pattern[i] = static_cast<unsigned char>(random.bits() + number);
        }
        return pattern;
    }
};

// Returns a message for the submitter if anything has written to the guard of a Buffer that exists.
[[nodiscard]] inline std::optional<std::string> find_overrun() {
    std::vector<unsigned char> guard(k_guard_bytes);
    for (const Allocation& buffer : Allocation::all()) {
        if (!guard.empty()) {
            device::download(guard.data(), buffer.guard(), guard.size());
        }
        const auto hit = std::mismatch(guard.begin(), guard.end(), buffer.guard_pattern().begin()).first;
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
    // Makes an output. All its bits are set, which is NaN or -1, so that a value that the kernel leaves unwritten
    // shows.
    explicit Buffer(std::size_t size) : m_size(size), m_memory(allocate(size)) { fill_bytes(0xFF); }

    // Makes an input.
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
        bool is_in_arena;

        void operator()(void* memory) const noexcept {
            std::erase_if(detail::Allocation::all(), [memory](const auto& one) { return one.memory == memory; });
            if (!is_in_arena) {
                device::release(memory);
            }
        }
    };

    static std::unique_ptr<void, Release> allocate(std::size_t size) {
        if (size == 0) {
            return {nullptr, Release{false}};
        }
        const std::size_t whole = (size * sizeof(T)) + detail::k_guard_bytes;
        detail::Arena& arena = detail::Arena::current();
        const std::size_t offset = arena.take(whole);
        const detail::Allocation made{arena.base != nullptr ? arena.base + offset : device::allocate(whole),
                                      size * sizeof(T), detail::Allocation::free_number(), offset,
                                      detail::element_type_of<T>()};
        if constexpr (detail::k_guard_bytes != 0) {
            device::upload(made.guard(), made.guard_pattern().data(), detail::k_guard_bytes);
        }
        detail::Allocation::all().push_back(made);
        return {made.memory, Release{arena.base != nullptr}};
    }

    std::size_t m_size;
    std::unique_ptr<void, Release> m_memory;
};

}  // namespace kernelpad::harness
