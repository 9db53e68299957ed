#include "common/job/baseline.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_baseline_name_bytes = 1024;

std::string last_name(const std::string& dotted) {
    return dotted.substr(dotted.rfind('.') + 1);
}

std::string reference_module(const Config& job) {
    const std::string& name = job.audit.reference;
    return contains(name, ".") ? name.substr(0, name.rfind('.')) : "reference";
}

std::string reference_file(const Config& job) {
    std::string path = reference_module(job);
    std::ranges::replace(path, '.', '/');
    return path + ".py";
}

// kernelbot does not say which file is the submission.
const SourceFile* find_submission(const Config& job) {
    for (const auto* files : {&job.sources, &job.headers}) {
        for (const SourceFile& file : *files) {
            if (job.submission.empty() ? file.name.starts_with("submission.") : file.name == job.submission) {
                return &file;
            }
        }
    }
    return nullptr;
}

}  // namespace

std::optional<std::string> reference_as_submission(const Config& job) {
    const std::string function = last_name(job.audit.reference);
    const auto file = std::ranges::find(job.sources, reference_file(job), &SourceFile::name);
    if (row_of(job.lang).is_compiled || file == job.sources.end() || !contains(file->text, function)) {
        return std::nullopt;
    }
    return fmt::format("from {} import {} as {}\n", reference_module(job), function, last_name(job.audit.kernel));
}

Config config_of_baseline(const Config& job) {
    Config own = job;
    const std::string text = job.baseline->source ? *job.baseline->source : reference_as_submission(job).value();
    const SourceFile& submission = *find_submission(job);
    for (auto* files : {&own.sources, &own.headers}) {
        for (SourceFile& file : *files) {
            // A task may have the submission under several names, and a submission may be a copy of the reference.
            if (file.name == submission.name || (file.text == submission.text && !file.text.empty() &&
                                                 file.name != reference_file(job) && file.name != job.main)) {
                file.text = text;
            }
        }
    }
    own.mode = Mode::benchmark;
    own.submission_name.clear();
    own.label.clear();
    own.commit.reset();
    own.profile = {};
    own.emit.clear();
    own.explore = 0;
    own.checks_task = false;
    own.variants.clear();
    own.baseline.reset();
    own.batch.reset();
    return own;
}

void validate_baseline(const Config& job) {
    if (!job.baseline) {
        return;
    }
    const auto& [name, source] = *job.baseline;
    if (name.empty() || name.size() > k_max_baseline_name_bytes || printable_line(name) != name) {
        throw bad_input(fmt::format("a baseline's name must be one line of 1 to {} bytes", k_max_baseline_name_bytes));
    }
    if (job.mode != Mode::benchmark && job.mode != Mode::leaderboard) {
        throw bad_input(fmt::format("a job in mode {} cannot have a baseline", name_of(job.mode)),
                        "use mode benchmark or leaderboard");
    }
    if (job.rounds.threshold_percent) {
        throw bad_input("a gate compares with its base, and cannot have a baseline too");
    }
    if (find_submission(job) == nullptr) {
        throw bad_input("a baseline takes the submission's place, and the job does not say which file that is",
                        "name it in the config's `submission`");
    }
    if (!source && name != k_reference_baseline) {
        throw bad_input(fmt::format("the baseline '{}' has no source", name));
    }
    if (!source && !reference_as_submission(job)) {
        throw bad_input(row_of(job.lang).is_compiled
                            ? fmt::format("a {} task has no reference that can be timed as a kernel", name_of(job.lang))
                            : fmt::format("the task has no reference to time: {} has no {}", reference_file(job),
                                          last_name(job.audit.reference)),
                        "give --baseline the file of another submission");
    }
}

}  // namespace kernelpad
