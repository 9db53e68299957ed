#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <dlfcn.h>

#include "protocol.hpp"

// The two runtimes differ in little but the prefix of their names.
#ifdef KERNELPAD_HIP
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

inline void copy(void* to, const void* from, std::size_t bytes) {
    check(KERNELPAD_GPU(Memcpy)(to, from, bytes, KERNELPAD_GPU(MemcpyDeviceToDevice)), "copy on the device");
}

inline void wait() {
    check(KERNELPAD_GPU(DeviceSynchronize)(), "finish the kernel");
}

// Old releases of HIP lack hipLaunchHostFunc, which would need no wrapper.
inline void call_on_stream(void (*function)(void*), void* argument) {
    using Call = std::pair<void (*)(void*), void*>;
    const auto callback = [](KERNELPAD_GPU(Stream_t), KERNELPAD_GPU(Error_t), void* data) {
        const std::unique_ptr<Call> call(static_cast<Call*>(data));
        call->first(call->second);
    };
    check(KERNELPAD_GPU(StreamAddCallback)(nullptr, callback, new Call(function, argument), 0), "hold the stream");
}

// Unlike the handles of cudaIpc*, a descriptor crosses namespaces. The calls are looked up at run time: CUDA's are the
// driver's, which is not linked, and old releases of HIP lack them.
class SharedBlock {
public:
    SharedBlock(std::size_t bytes, int descriptor)
        : m_bytes((bytes / k_granule + 1) * k_granule), m_descriptor(descriptor) {
        constexpr int pinned = 1;
        constexpr int as_descriptor = 1;
        constexpr int on_device = 1;
        constexpr int read_write = 3;
        constexpr std::size_t zero = 0;
        int index = 0;
        // Freeing nothing makes the primary context current.
        check(KERNELPAD_GPU(Free)(nullptr), "find a device");
        check(KERNELPAD_GPU(GetDevice)(&index), "find a device");
        if (descriptor < 0) {
            const std::array<int, 8> properties{pinned, as_descriptor, on_device, index};
            require("MemCreate", &m_handle, m_bytes, properties.data(), zero);
            require("MemExportToShareableHandle", &m_descriptor, m_handle, as_descriptor, zero);
        } else if (!k_is_hip || call("MemImportFromShareableHandle", &m_handle, &m_descriptor, as_descriptor) != 0) {
            // ROCm before 7.1 takes the descriptor's address, and crashes on its value, so the address was tried first.
            // The error of that try would otherwise stay, and fail the check of the next launch.
            static_cast<void>(KERNELPAD_GPU(GetLastError)());
            require("MemImportFromShareableHandle", &m_handle, static_cast<std::intptr_t>(descriptor), as_descriptor);
        }
        const std::array<int, 3> access{on_device, index, read_write};
        require("MemAddressReserve", &m_data, m_bytes, zero, zero, zero);
        require("MemMap", m_data, m_bytes, zero, m_handle, zero);
        require("MemSetAccess", m_data, m_bytes, access.data(), std::size_t{1});
    }
    SharedBlock(const SharedBlock&) = delete;
    SharedBlock& operator=(const SharedBlock&) = delete;
    ~SharedBlock() {
        call("MemUnmap", m_data, m_bytes);
        call("MemAddressFree", m_data, m_bytes);
        call("MemRelease", m_handle);
        ::close(m_descriptor);
    }

    [[nodiscard]] char* data() const { return m_data; }
    [[nodiscard]] int descriptor() const { return m_descriptor; }

private:
    static constexpr std::size_t k_granule = std::size_t{2} << 20U;
#ifdef KERNELPAD_HIP
    static constexpr bool k_is_hip = true;
#else
    static constexpr bool k_is_hip = false;
#endif

    template <typename... Arguments>
    static int call(const std::string& name, Arguments... arguments) {
        void* driver = k_is_hip ? RTLD_DEFAULT : ::dlopen("libcuda.so.1", RTLD_NOW);
        void* function = ::dlsym(driver, ((k_is_hip ? "hip" : "cu") + name).c_str());
        return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
    }

    template <typename... Arguments>
    static void require(const std::string& name, Arguments... arguments) {
        if (const int status = call(name, arguments...); status != 0) {
            throw Fatal(Exit::device_failed,
                        "the device cannot share memory: " + name + " failed with " + to_text(status));
        }
    }

    std::size_t m_bytes;
    std::uint64_t m_handle = 0;
    char* m_data = nullptr;
    int m_descriptor;
};

#if defined(KERNELPAD_HIP)

// ROCTX is looked up at run time, because it is a separate package and its library was renamed in ROCm 6.2.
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

#include "stopwatch_gpu.hpp"

#undef KERNELPAD_GPU
