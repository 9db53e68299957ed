#pragma once

#include "launcher/backend/job_driver.hpp"
#include "launcher/remote/service_client.hpp"

namespace kernelpad {

enum class RunsOn { github, service_machine };

// As run_job(), but a service carries the job out. It is started once, however often the service restarts.
Async<Result> run_remote_job(ServiceClient& service, const Job& job, RunsOn place, JobOptions options,
                             JobObserver& observer, StopSignal& stop);

}  // namespace kernelpad
