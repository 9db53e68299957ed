#include "runner/eval/evaluate.hpp"

#include "runner/eval/batch_job.hpp"
#include "runner/eval/compared_jobs.hpp"
#include "runner/eval/evaluation.hpp"
#include "runner/eval/prepare.hpp"
#include "runner/eval/private_result.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/device_lease.hpp"
#include "runner/system/host.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

Result evaluate_on(JobHost& host, const Config& config, const fs::path& folder) {
    const auto make_job = [&](const Config& one, const std::optional<std::string>& sharing_key) {
        return make_evaluation(one, folder, host, sharing_key);
    };
    if (config.batch) {
        return evaluate_batch(config, host, make_job);
    }
    if (!config.variants.empty()) {
        return evaluate_variants(config, host, make_job);
    }
    if (config.baseline) {
        return evaluate_beside_baseline(config, host, make_job);
    }
    const std::unique_ptr<BuiltJob> job = make_job(config, std::nullopt);
    job->build();
    return job->run();
}

}  // namespace

Result evaluate(const Config& config, const fs::path& folder) {
    Descriptor no_preparation = hold_off_preparation();
    auto host = std::make_unique<JobHost>();
    Result result = evaluate_on(*host, config, folder);
    result.timing.device_seconds = leased_seconds();
    const bool wants_preparation = host->wants_preparation;
    host.reset();
    no_preparation.close();
    if (wants_preparation) {
        start_preparing_when_idle();
    }
    if (cancellation_requested()) {
        result.verdict = Verdict::cancelled;
        result.error = "the job was cancelled";
        result.success = false;
    }
    if (config.mode == Mode::private_) {
        result = fit_to_publish(result, config);
        log_progress("verdict: " + verdict_in_words(result.verdict, result.error));
    }
    return result;
}

Result unreadable_job(const std::exception& error) {
    const Verdict verdict = cancellation_requested() ? Verdict::cancelled : Verdict::error;
    Result result{.error = message_with_hint(error), .system = describe_system({}), .verdict = verdict};
    result.runs.push_back(stage_not_run("test", verdict, result.error));
    log_progress("error: " + result.error);
    return result;
}

}  // namespace kernelpad
