#pragma once

#include "launcher/launch/job_driver.hpp"
#include "launcher/remote/service_client.hpp"
#include "launcher/task/draft.hpp"

namespace kernelpad {

// As run_job(), but a service carries the job out. It is started once, however often the service restarts.
Async<Result> run_remote_job(ServiceClient& service, const Draft& job, JobOptions options, JobObserver& observer,
                             StopSignal& stop);

}  // namespace kernelpad
