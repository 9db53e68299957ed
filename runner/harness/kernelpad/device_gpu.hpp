#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

#include "protocol.hpp"

// The two runtimes differ in little but the prefix of their names.
#ifdef KERNELPAD_HIP
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#define KERNELPAD_GPU(name) hip##name
#else
#include <cuda_runtime_api.h>
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif
#define KERNELPAD_GPU(name) cuda##name
#endif

// The device layer for CUDA and HIP. device.hpp states the contracts.
namespace kernelpad::harness::device {

// After a fault in a kernel every later call fails too, so each failure is fatal.
inline void check(KERNELPAD_GPU(Error_t) status, const char* action) {
    if (status != KERNELPAD_GPU(Success)) {
        throw Fatal(Exit::device_failed,
                    std::string("cannot ") + action + ": " + KERNELPAD_GPU(GetErrorString)(status));
    }
}

[[nodiscard]] inline void* allocate(std::size_t bytes) {
    void* memory = nullptr;
    check(KERNELPAD_GPU(Malloc)(&memory, bytes), "allocate device memory");
    return memory;
}

inline void release(void* memory) noexcept {
    static_cast<void>(KERNELPAD_GPU(Free)(memory));
}

inline void upload(void* to, const void* from, std::size_t bytes) {
    check(KERNELPAD_GPU(Memcpy)(to, from, bytes, KERNELPAD_GPU(MemcpyHostToDevice)), "copy to the device");
}

inline void download(void* to, const void* from, std::size_t bytes) {
    check(KERNELPAD_GPU(Memcpy)(to, from, bytes, KERNELPAD_GPU(MemcpyDeviceToHost)), "copy from the device");
}

inline void fill(void* memory, int byte, std::size_t bytes) {
    check(KERNELPAD_GPU(Memset)(memory, byte, bytes), "fill device memory");
}

[[nodiscard]] inline std::size_t cache_flush_bytes() {
#ifdef KERNELPAD_HIP
    constexpr auto l2_size = hipDeviceAttributeL2CacheSize;
    // The attribute leaves out the cache behind L2, which has 256 MiB on an MI300.
    constexpr std::size_t at_least = std::size_t{512} << 20U;
#else
    constexpr auto l2_size = cudaDevAttrL2CacheSize;
    constexpr std::size_t at_least = std::size_t{16} << 20U;
#endif
    int index = 0;
    int bytes = 0;
    check(KERNELPAD_GPU(GetDevice)(&index), "find a device");
    check(KERNELPAD_GPU(DeviceGetAttribute)(&bytes, l2_size, index), "read the size of the L2 cache");
    return std::max(2 * static_cast<std::size_t>(bytes), at_least);
}

class Event {
public:
    Event() { check(KERNELPAD_GPU(EventCreate)(&m_handle), "create an event"); }
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;
    ~Event() { static_cast<void>(KERNELPAD_GPU(EventDestroy)(m_handle)); }

    void record() { check(KERNELPAD_GPU(EventRecord)(m_handle, nullptr), "record an event"); }
    void wait() const { check(KERNELPAD_GPU(EventSynchronize)(m_handle), "wait for an event"); }

    [[nodiscard]] double nanoseconds_since(const Event& earlier) const {
        float milliseconds = 0;
        check(KERNELPAD_GPU(EventElapsedTime)(&milliseconds, earlier.m_handle, m_handle), "read an event's time");
        return static_cast<double>(milliseconds) * 1e6;
    }

private:
    KERNELPAD_GPU(Event_t) m_handle {};
};

// An event orders only its own stream. Work on any other would escape the measurement at either end, so the start
// is stamped before the kernel may launch and the stop after the whole device is idle.
class Stopwatch {
public:
    void start() {
        check(KERNELPAD_GPU(DeviceSynchronize)(), "prepare the input");
        m_start.record();
        m_start.wait();
    }

    [[nodiscard]] double stop() {
        check(KERNELPAD_GPU(GetLastError)(), "launch the kernel");
        check(KERNELPAD_GPU(DeviceSynchronize)(), "finish the kernel");
        m_stop.record();
        m_stop.wait();
        return m_stop.nanoseconds_since(m_start);
    }

private:
    Event m_start;
    Event m_stop;
};

#if defined(KERNELPAD_HIP)

// Found at run time: ROCTX is a separate package, and its library was renamed in ROCm 6.2.
struct Roctx {
    int (*push)(const char*) = nullptr;
    int (*pop)() = nullptr;

    bool bind(void* library) {
        push = reinterpret_cast<decltype(push)>(::dlsym(library, "roctxRangePushA"));
        pop = reinterpret_cast<decltype(pop)>(::dlsym(library, "roctxRangePop"));
        return push != nullptr && pop != nullptr;
    }

    static Roctx load() {
        Roctx found;
        // rocprofv3 preloads the one that it listens to.
        if (found.bind(RTLD_DEFAULT)) {
            return found;
        }
        for (const char* name :
             {"librocprofiler-sdk-roctx.so", "librocprofiler-sdk-roctx.so.1", "libroctx64.so", "libroctx64.so.4"}) {
            void* library = ::dlopen(name, RTLD_NOW);
            if (library != nullptr && found.bind(library)) {
                return found;
            }
        }
        return {[](const char*) { return 0; }, [] { return 0; }};
    }

    static const Roctx& get() {
        static const Roctx roctx = load();
        return roctx;
    }
};

inline void push_marker(const char* name) {
    Roctx::get().push(name);
}
inline void pop_marker() {
    Roctx::get().pop();
}

#elif defined(NVTX_VERSION)

inline void push_marker(const char* name) {
    nvtxRangePushA(name);
}
inline void pop_marker() {
    nvtxRangePop();
}

#else

inline void push_marker(const char* /*name*/) {}
inline void pop_marker() {}

#endif

}  // namespace kernelpad::harness::device

#undef KERNELPAD_GPU
