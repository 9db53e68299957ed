// What the played device's libcuda.so.1 needs beside the emulator's calls for shared memory: one device, and host
// functions.

#include <cstdio>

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

// The queue is in played_device.py, so that is where a host function must go.
static void (*launch_host_function)(void* function, void* argument);

void played_take_host_functions(void (*launch)(void*, void*)) {
    launch_host_function = launch;
}

int cuLaunchHostFunc(void* /*stream*/, void* function, void* argument) {
    launch_host_function(function, argument);
    return 0;
}
}
