#pragma once

#include <vector>

#include "common/base/files.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

// While a job holds this lease, no other job of this user times anything on these devices, or on the CPU if there are
// none. A process must not hold two leases at once.
class DeviceLease {
public:
    enum class Waiting { announced, silent };

    // Waits for the lease, or until the job is cancelled. Where no lock file can be made, it goes ahead without one.
    DeviceLease(const Gpus& gpus, Waiting waiting);
    DeviceLease(const DeviceLease&) = delete;
    DeviceLease& operator=(const DeviceLease&) = delete;
    ~DeviceLease();

private:
    [[nodiscard]] Descriptor lock(const fs::path& file, std::string_view device);

    std::vector<Descriptor> m_locks;
    Waiting m_waiting;
};

}  // namespace kernelpad
