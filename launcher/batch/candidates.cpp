#include "launcher/batch/candidates.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "common/base/crypto.hpp"
#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/job/baseline.hpp"
#include "common/job/variants.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/task/kernelbench.hpp"

namespace kernelpad {
namespace {

// So many characters fit into the 255 bytes of a label.
constexpr std::size_t k_shown_label_width = 63;

Mode mode_of_batch(const JobRequest& request) {
    const Mode mode = request.mode ? parse_enum<Mode>(*request.mode) : Mode::benchmark;
    if (mode != Mode::benchmark && mode != Mode::leaderboard) {
        throw bad_input(fmt::format("a batch cannot have mode {}", name_of(mode)),
                        "use mode benchmark or leaderboard; each tests a candidate first");
    }
    return mode;
}

bool names_baseline_file(const JobRequest& request) {
    return request.baseline && *request.baseline != k_reference_baseline;
}

// A wrong option would otherwise be taken for a fault of each line.
void check_options(const BatchRequest& request) {
    const JobRequest& job = request.job;
    mode_of_batch(job);
    validate_rounds(request.rounds);
    std::ranges::for_each(job.defines, parse_define);
    std::ranges::for_each(job.sizes, parse_size);
    if (job.gpu) {
        static_cast<void>(find_gpu(request.gpus, *job.gpu));
    }
    if (names_baseline_file(job)) {
        static_cast<void>(read_text_file(*job.baseline, k_max_config_bytes));
    }
}

// Returns those of the sizes that the task has. A task that cannot be read has none, and is reported later.
std::vector<std::string> sizes_for_task(const fs::path& task, std::vector<std::string> sizes) {
    if (sizes.empty()) {
        return sizes;
    }
    try {
        const std::set<std::string> names = assigned_names(load_task(task).kernelbench_problem.value_or(""));
        std::erase_if(sizes, [&](const std::string& size) { return !names.contains(parse_size(size).name); });
        return sizes;
    } catch (const Error&) {
        return {};
    }
}

std::string digest_of(const PreparedJob& job, const BatchRequest& request) {
    const std::string config = write_json(to_json(job.config), JsonStyle::python);
    const std::string server = request.server.substr(0, request.server.find_last_not_of('/') + 1);
    // A config's JSON has the rounds only if it has a baseline.
    const json::array others{server, job.backend, job.gpu ? job.gpu->name : "", request.rounds.max};
    return sha256_hex(write_json(others) + config);
}

}  // namespace

std::string reason_of(const Error& error) {
    return error.what() + (error.hint().empty() ? "" : "; " + error.hint());
}

CandidateJob prepare_candidate(const ManifestEntry& entry, const fs::path& folder, const BatchRequest& request,
                               const OnWarnings& warn) {
    JobRequest own = request.job;
    own.task = folder / entry.task;
    own.submission = folder / entry.submission;
    own.sizes = entry.sizes;
    own.mode = name_of(mode_of_batch(own));
    own.wants_commit = false;
    // A line's label may be any text, but a job's must be a short line.
    own.label = entry.label.is_null() ? "" : printable_line(python_str(entry.label), k_shown_label_width);
    if (!names_baseline_file(own)) {
        own.baseline.reset();
    }
    try {
        PreparedJob job = prepare_job(own, request.gpus, warn);
        Config& config = job.config;
        if (config.tests.empty()) {
            throw bad_input("each candidate is tested before it is timed, and the task has no tests");
        }
        if (!config.baseline && reference_as_submission(config)) {
            config.baseline = Baseline{.name = std::string(k_reference_baseline)};
        }
        config.rounds = request.rounds;
        std::string digest = digest_of(job, request);
        return {std::move(job), std::move(digest)};
    } catch (const Error& error) {
        const bool has_backslash = contains(entry.task + entry.submission, "\\");
        throw bad_input(error.what(), has_backslash ? "write the paths with /, not \\" : error.hint())
            .within(entry.location);
    }
}

std::vector<Candidate> read_candidates(const Manifest& manifest, const BatchRequest& request, const OnWarnings& warn) {
    check_options(request);
    std::vector<Candidate> candidates;
    std::optional<Error> first_fault;
    std::set<std::string> unused_sizes(request.job.sizes.begin(), request.job.sizes.end());
    for (const ManifestEntry& written : manifest.entries) {
        Candidate& candidate = candidates.emplace_back(Candidate{.entry = written});
        ManifestEntry& entry = candidate.entry;
        if (entry.label.is_null() && request.job.label) {
            entry.label = *request.job.label;
        }
        // The line's own sizes come last, so they count.
        for (const std::string& size : sizes_for_task(manifest.folder / entry.task, request.job.sizes)) {
            entry.sizes.insert(entry.sizes.end() - std::ssize(written.sizes), size);
            unused_sizes.erase(size);
        }
        std::optional<CandidateJob> prepared;
        try {
            prepared = prepare_candidate(entry, manifest.folder, request, warn);
        } catch (const Error& error) {
            candidate.fault = reason_of(error);
            first_fault = first_fault.value_or(error);
            continue;
        }
        try {
            require_backend(prepared->job, request.gpus);
        } catch (const Error& error) {
            throw error.within(entry.location);
        }
        candidate.digest = prepared->digest;
        candidate.gpu = prepared->job.gpu ? prepared->job.gpu->name : "";
    }
    if (std::ranges::none_of(candidates, [](const Candidate& one) { return one.fault.empty(); })) {
        throw first_fault->within("no candidate can be evaluated");
    }
    if (!unused_sizes.empty()) {
        throw bad_input(fmt::format("no task of the manifest is a KernelBench problem with the size '{}'",
                                    parse_size(*unused_sizes.begin()).name));
    }
    return candidates;
}

}  // namespace kernelpad
