#pragma once

#include "launcher/service/machines/machines.hpp"

namespace kernelpad::service {

// Gives one entry of GET /v1/machines.
[[nodiscard]] json::object machine_view(const MachineReport& machine);

// Gives a job's key `discarded_runs`, as it was at the job's last event.
[[nodiscard]] json::array discarded_runs_view(const JobRecord& job);

}  // namespace kernelpad::service
