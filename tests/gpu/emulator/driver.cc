// The calls with which two processes share a device's memory, over a file in memory. API gives their prefix.

#include <cstdint>
#include <cstdlib>

#include <sys/mman.h>
#include <unistd.h>

extern "C" {

__attribute__((weak)) int emulator_last_error = 0;

int API(MemCreate)(std::uint64_t* handle, std::size_t bytes, const int* properties, std::uint64_t /*flags*/) {
    *handle = memfd_create("device", 0);
    const bool may_be_exported = properties[1] == 1 && bytes % (2 << 20) == 0;
    return may_be_exported && !std::getenv("EMULATOR_NO_SHARING") ? ftruncate(*handle, bytes) : 801;
}

int API(MemExportToShareableHandle)(int* descriptor, std::uint64_t handle, int /*kind*/, std::uint64_t /*flags*/) {
    *descriptor = dup(handle);
    return 0;
}

int API(MemImportFromShareableHandle)(std::uint64_t* handle, std::intptr_t descriptor, int /*kind*/) {
    *handle = dup(descriptor);
    // As in ROCm 7.1, a descriptor's address is refused, and the error stays until it is read.
    const int status = descriptor < 1024 && descriptor >= 0 ? 0 : 1;
    emulator_last_error |= status;
    return status;
}

int API(MemAddressReserve)(void** address, std::size_t bytes, std::size_t, std::size_t, std::size_t) {
    *address = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return 0;
}

int API(MemMap)(void* address, std::size_t bytes, std::size_t /*offset*/, std::uint64_t handle, std::size_t) {
    return mmap(address, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, handle, 0) == address ? 0 : 1;
}

int API(MemSetAccess)(void* address, std::size_t bytes, const int* access, std::size_t /*count*/) {
    return mprotect(address, bytes, access[2]);
}

int API(MemUnmap)(void* address, std::size_t bytes) {
    return mprotect(address, bytes, PROT_NONE);
}

int API(MemAddressFree)(void* address, std::size_t bytes) {
    return munmap(address, bytes);
}

int API(MemRelease)(std::uint64_t handle) {
    return close(handle);
}
}
