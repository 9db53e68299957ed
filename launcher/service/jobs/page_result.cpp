#include "launcher/service/jobs/page_result.hpp"

#include "common/text/text.hpp"

namespace kernelpad::service {
namespace {

constexpr std::size_t k_largest_page_result = 4 * k_mib;

// They are paths on the service's machine.
void remove_file_urls(Result& result) {
    for (EvalResult& run : result.runs) {
        if (run.profile && run.profile->download_url.value_or("").starts_with("file:")) {
            run.profile->download_url.reset();
        }
    }
    for (Artifact& artifact : result.artifacts) {
        if (artifact.public_download_url.starts_with("file:")) {
            artifact.archive_download_url = artifact.public_download_url = "";
        }
    }
}

}  // namespace

std::string page_result(Result result, const JobRecord& job) {
    if (job.mode == Mode::private_) {
        return "null";
    }
    // What follows an error's first line is from the run's log.
    result.error.resize(first_line(result.error).size());
    for (EvalResult& run : result.runs) {
        if (run.profile) {
            run.profile->trace.clear();
        }
    }
    remove_file_urls(result);
    std::string text = write_json(to_json(result));
    if (text.size() <= k_largest_page_result) {
        return text;
    }
    return write_json(to_json(Result{.success = result.success,
                                     .verdict = result.verdict,
                                     .score_seconds = result.score_seconds,
                                     .warnings = {"the rest of the result is too large for this page"}}));
}

}  // namespace kernelpad::service
