#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/job/artifact.hpp"
#include "launcher/artifacts/stored_bytes.hpp"
#include "launcher/remote/service_client.hpp"

// These read the artifacts of a service's job. `job_path` is what path_of_remote_job() gives.
namespace kernelpad {

Async<std::vector<Artifact>> list_remote_artifacts(ServiceClient& service, std::string job_path);

[[nodiscard]] std::unique_ptr<StoredBytes> open_remote_artifact(ServiceClient& service, const std::string& job_path,
                                                                const Artifact& artifact);

}  // namespace kernelpad
