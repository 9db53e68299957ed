#pragma once

// The calls that the harness makes, over the host's memory. API() gives them CUDA's or HIP's prefix.

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "emulator.hpp"

using API(Error_t) = int;
using API(Event_t) = std::chrono::steady_clock::time_point*;
enum { API(Success), API(MemcpyHostToDevice), API(MemcpyDeviceToHost), API(MemcpyDeviceToDevice) };
using API(Stream_t) = void*;

inline const char* API(GetErrorString)(int /*status*/) {
    return "an emulated fault";
}
extern "C" int emulator_last_error;
inline int API(GetLastError)() {
    return emulator::call("GetLastError") | std::exchange(emulator_last_error, 0);
}

inline int API(GetDevice)(int* index) {
    *index = 0;
    return emulator::call("GetDevice");
}

inline int API(DeviceGetAttribute)(int* bytes, int /*l2_size*/, int /*device*/) {
    *bytes = 1 << 20;
    return emulator::call("DeviceGetAttribute");
}

inline int API(DeviceSynchronize)() {
    emulator::drain();
    return emulator::call("DeviceSynchronize");
}

inline int API(Malloc)(void** memory, std::size_t bytes) {
    *memory = std::malloc(bytes);
    return emulator::call("Malloc");
}

inline int API(Free)(void* memory) {
    emulator::drain();
    std::free(memory);
    return memory != nullptr ? emulator::call("Free") : 0;
}

inline int API(Memcpy)(void* to, const void* from, std::size_t bytes, int /*direction*/) {
    emulator::drain();
    std::memcpy(to, from, bytes);
    return emulator::call("Memcpy");
}

// Only a cache flush is this large here, and there is no cache.
inline int API(Memset)(void* memory, int byte, std::size_t bytes) {
    if (bytes >= 16 << 20) {
        return emulator::call("flush");
    }
    std::memset(memory, byte, bytes);
    return emulator::call("Memset");
}

inline int API(EventCreate)(API(Event_t) * event) {
    *event = new std::chrono::steady_clock::time_point;
    return emulator::call("EventCreate");
}

inline int API(EventDestroy)(API(Event_t) event) {
    delete event;
    return emulator::call("EventDestroy");
}

inline int API(EventRecord)(API(Event_t) event, void* /*stream*/) {
    emulator::on_default_stream([event] { *event = std::chrono::steady_clock::now(); });
    return emulator::call("EventRecord");
}

inline int API(StreamAddCallback)(void* stream, void (*callback)(void*, int, void*), void* data, unsigned /*flags*/) {
    emulator::hold_default_stream([=] { callback(stream, 0, data); });
    return emulator::call("StreamAddCallback");
}

inline int API(EventSynchronize)(API(Event_t) /*event*/) {
    return emulator::call("EventSynchronize");
}

inline int API(EventElapsedTime)(float* milliseconds, API(Event_t) start, API(Event_t) stop) {
    *milliseconds = std::chrono::duration<float, std::milli>(*stop - *start).count();
    return emulator::call("EventElapsedTime");
}
