#include "launcher/service/share/local_paths.hpp"

#include <fmt/core.h>

#include "common/base/encoding.hpp"

namespace kernelpad::service {

void link_local_artifacts(std::vector<Artifact>& artifacts, const JobRecord& job, const Links& links) {
    if (!job.is_local()) {
        return;
    }
    for (Artifact& artifact : artifacts) {
        artifact.archive_download_url =
            fmt::format("{}/v1/jobs/{}/artifacts/{}/zip", links.public_url, job.id, percent_encode(artifact.name));
        artifact.public_download_url = links.page(job.page_token) + "#artifacts";
    }
}

}  // namespace kernelpad::service
