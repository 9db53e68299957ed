// What the played device's libcuda.so.1 needs beside the emulator's calls for shared memory: one device, and a copy.

#include <cstddef>
#include <cstdio>
#include <cstring>

extern "C" {

int cuInit(unsigned /*flags*/) {
    return 0;
}

int cuDeviceGetCount(int* count) {
    *count = 1;
    return 0;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
    std::snprintf(name, size, "Played GPU");
    return 0;
}

int cuMemcpyDtoD_v2(void* to, const void* from, std::size_t bytes) {
    std::memmove(to, from, bytes);
    return 0;
}
}
