#pragma once

#include <vector>

#include "common/base/files.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

// While it lives, no other job of this user times anything on these devices, or on the CPU if there are none.
// A process must not hold two at once.
class DeviceTurn {
public:
    enum class Waiting { announced, silent };

    // Waits for the turn, or until the job is cancelled. Where no lock can be made, it goes ahead without one.
    DeviceTurn(const Gpus& gpus, Waiting waiting);
    DeviceTurn(const DeviceTurn&) = delete;
    DeviceTurn& operator=(const DeviceTurn&) = delete;
    ~DeviceTurn();

private:
    [[nodiscard]] Descriptor lock(const fs::path& file, std::string_view device);

    std::vector<Descriptor> m_locks;
    Waiting m_waiting;
};

}  // namespace kernelpad
