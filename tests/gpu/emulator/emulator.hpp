#pragma once

// Stands in for a GPU, so that g++ can run the examples' kernels and the harness's CUDA and HIP paths.
// It shows that their logic is right, and nothing about a real driver, memory model or speed.

#include <cstddef>
#include <functional>

#include <math.h>

#define __global__
#define __device__
// Blocks run one after another.
#define __shared__ static

struct dim3 {
    dim3(unsigned width = 1, unsigned height = 1) : x(width), y(height) {}
    unsigned x;
    unsigned y;
};

inline dim3 threadIdx, blockIdx, blockDim;

void __syncthreads();

namespace emulator {

// A line in the file that EMULATOR_LOG names.
void log(const char* call, const char* detail = "");

// Logs a call to the runtime. Gives 1 if EMULATOR_FAIL names it and a kernel has been launched, else 0.
int call(const char* name);

// Kernels run only in drain(), as if on a stream of their own: an event does not wait for them.
void enqueue(dim3 blocks, dim3 threads, std::function<void()> kernel);
void drain();

// What goes to the default stream is done at once, or in drain() once the stream is held. With EMULATOR_ONE_STREAM set,
// a kernel goes there too while it is held.
void on_default_stream(std::function<void()> work);
void hold_default_stream(std::function<void()> callback);

float shuffle_xor(float value, unsigned distance, unsigned lanes);

// What `kernel<<<blocks, threads>>>` is rewritten to.
template <typename... Parameters>
auto launch(void (*kernel)(Parameters...), dim3 blocks, dim3 threads) {
    return [=](Parameters... arguments) { enqueue(blocks, threads, [=] { kernel(arguments...); }); };
}

}  // namespace emulator

inline float __shfl_xor_sync(unsigned /*mask*/, float value, unsigned distance) {
    return emulator::shuffle_xor(value, distance, 32);
}

inline float __shfl_xor(float value, unsigned distance) {
    return emulator::shuffle_xor(value, distance, 64);
}
