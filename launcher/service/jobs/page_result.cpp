#include "launcher/service/jobs/page_result.hpp"

#include "common/job/excerpts.hpp"
#include "common/job/summary.hpp"
#include "common/job/variants.hpp"
#include "common/text/text.hpp"
#include "launcher/service/store/file_urls.hpp"

namespace kernelpad::service {
namespace {

constexpr std::size_t k_largest_page_result = 4 * k_mib;
constexpr std::size_t k_outline_stages = 64;
constexpr std::size_t k_outline_text_bytes = 1024;

// Keeps what decides the summary's outcome, so that the page of a result that is too large has the right heading.
Result outline_of(const Result& result) {
    const auto cut = [](std::string_view text) { return std::string(start_of(text, k_outline_text_bytes)); };
    Result outline{.success = result.success,
                   .error = cut(result.error),
                   .verdict = result.verdict,
                   .score_seconds = result.score_seconds,
                   .speedup = result.speedup,
                   .baseline = cut(result.baseline),
                   .warnings = {"the rest of the result is too large for this page"},
                   .gate = result.gate};
    if (const std::optional<Audit>& audit = result.audit) {
        outline.audit = Audit{.status = audit->status, .reason = cut(audit->reason), .max_gain = audit->max_gain};
    }
    if (result.task_check) {
        outline.task_check = TaskCheck{.status = result.task_check->status};
    }
    for (const EvalResult& stage : result.runs) {
        if (stage.verdict != Verdict::passed && outline.runs.size() < k_outline_stages) {
            outline.runs.push_back({.key = cut(stage.key),
                                    .start = stage.start,
                                    .end = stage.end,
                                    .verdict = stage.verdict,
                                    .reason = cut(explain_failure(stage).cause)});
        }
    }
    for (const VariantResult& variant : result.variants) {
        if (outline.variants.size() < k_max_variants) {
            outline.variants.push_back({.name = cut(variant.name),
                                        .verdict = variant.verdict,
                                        .reason = cut(variant.reason),
                                        .time_ns = variant.time_ns,
                                        .change = variant.change,
                                        .is_within_noise = variant.is_within_noise});
        }
    }
    return outline;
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
    if (job.is_local()) {
        // These addresses need a token, and hold the job's id.
        for (Artifact& artifact : result.artifacts) {
            artifact.archive_download_url = artifact.public_download_url = "";
        }
    }
    std::string text = write_json(to_json(result));
    return text.size() <= k_largest_page_result ? text : write_json(to_json(outline_of(result)));
}

}  // namespace kernelpad::service
