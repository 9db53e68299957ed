#include "launcher/service/jobs/submission.hpp"

#include <fmt/core.h>

#include "common/job/batch.hpp"
#include "common/job/config_file.hpp"
#include "common/job/stages.hpp"
#include "common/json/fields.hpp"
#include "common/text/spelling.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/launch/job_driver.hpp"
#include "launcher/service/store/data_folder.hpp"
#include "launcher/service/store/user_quota.hpp"
#include "launcher/task/prepared_job.hpp"

namespace kernelpad::service {
namespace {

// A mistyped "local" would otherwise send the job to GitHub.
void refuse_mistyped_keys(const Fields& fields) {
    static constexpr std::array<std::string_view, 7> known{"config",        "gpu",         "local",        "user",
                                                           "queue_timeout", "run_timeout", "lookup_job_id"};
    for (const json::key_value_pair& member : fields.members()) {
        const std::string_view key = member.key();
        if (closest_word(key, known).value_or(key) != key) {
            throw bad_input(fmt::format("unknown key '{}'", key), did_you_mean(key, known));
        }
    }
}

// The runner trusts a task, and shows the sandbox every folder that it names. That could be a folder of others' jobs.
void refuse_foreign_folders(const Config& config, const std::vector<fs::path>& allowed) {
    std::vector<fs::path> named(config.include_dirs.begin(), config.include_dirs.end());
    for (const std::string_view flag : config.compile_flags) {
        // A flag that is a bare path is the value of the option before it.
        for (const std::string_view option : {"", "-I", "-isystem", "-L"}) {
            if (flag.starts_with(option) && flag.substr(option.size()).starts_with('/')) {
                named.emplace_back(flag.substr(option.size()));
            }
        }
    }
    for (const fs::path& path : named) {
        const auto holds_it = [&path](const fs::path& folder) {
            const fs::path within = path.lexically_relative(folder);
            return !within.empty() && *within.begin() != "..";
        };
        if (std::ranges::count(path, fs::path("..")) > 0 ||
            (path.is_absolute() && std::ranges::none_of(allowed, holds_it))) {
            throw Declined(Declined::Reason::not_allowed,
                           fmt::format("a submit token's job may not name the folder '{}'", path.string()),
                           "put the files into the job, or ask the operator for --user-folder");
        }
    }
}

std::chrono::seconds longest_stage_timeout(const Config& config) {
    std::chrono::seconds longest{};
    const auto add_stages = [&](const Config& job) {
        for (const Stage& stage : plan_stages(job)) {
            longest = std::max(longest, stage.timeout);
        }
    };
    const auto add_rounds = [&](const Config& job) {
        add_stages(job);
        longest = std::max({longest, job.test_timeout, round_stage(job).timeout, config.rounds.time_limit});
    };
    add_stages(config);
    if (config.baseline) {
        add_rounds(config);
    }
    for_each_inner_job(config, add_rounds);
    return longest;
}

// A job is refused only if one of its time-outs could never be reached. The sum of them all says little, since a sweep
// or a profile has dozens of stages that take seconds each. So the run as a whole is ended at the limit instead.
void limit_run_time(JobRecord& job, const Config& config, std::chrono::seconds limit) {
    const std::chrono::seconds asked = std::max(longest_stage_timeout(config), job.run_timeout.value_or(limit));
    if (asked > limit) {
        throw Declined(Declined::Reason::not_allowed,
                       fmt::format("the job has a time-out of {} s, and a job of '{}' may run for {} s at most",
                                   asked.count(), job.user, limit.count()),
                       "lower the time-out, or ask the operator to raise --user-run-timeout");
    }
    if (!job.run_timeout && longest_job_time(config) + k_setup_allowance > limit) {
        job.run_timeout = limit;
    }
}

}  // namespace

Submission read_submission(std::string_view body, const Token& caller, const Options& options,
                           const Backends& backends) {
    if (const std::optional<std::size_t> offset = find_invalid_utf8(body)) {
        throw bad_input(fmt::format("the request is not UTF-8, from byte {} on", *offset));
    }
    const json::value document = parse_json(body, "the request", ErrorKind::bad_input, JsonDialect::python);
    const Fields fields(document, "request", ErrorKind::bad_input);
    refuse_mistyped_keys(fields);
    const bool is_local = fields.get_or("local", false);
    std::optional<Gpu> gpu;
    if (!is_local || fields.raw("gpu") != nullptr) {
        gpu = find_gpu(options.settings.gpus, fields.get<std::string>("gpu"));
    }
    const std::string backend = backend_for(gpu, is_local);
    if (const std::optional<Declined>& refusal = backends.at(backend).refusal) {
        throw Declined(*refusal);
    }

    if (fields.raw("config") == nullptr) {
        throw fields.error("config", "is missing");
    }
    Config config = prepare_job(config_from_json(*fields.raw("config")), gpu, is_local).config;
    if (!caller.is_admin()) {
        refuse_foreign_folders(config, options.user_folders);
        for_each_inner_job(config, [&](const Config& job) { refuse_foreign_folders(job, options.user_folders); });
        // Only the runner can tell where a symlink in these folders leads.
        config.allowed_folders.assign(options.user_folders.begin(), options.user_folders.end());
    }
    const Owner owner = caller.owner_for(fields.text("user"));
    const std::optional<std::chrono::seconds> limit = run_time_limit(options, owner);
    if (limit && config.batch) {
        // A batch that stops in time gives what it has finished, and one that is cancelled at the limit gives nothing.
        config.batch->time_limit = std::min(config.batch->time_limit, (*limit + std::chrono::seconds(1)) / 2);
    }
    std::string config_text = write_json(to_json(config), JsonStyle::python);
    if (config_text.size() > k_max_config_bytes) {
        throw Declined(Declined::Reason::too_large,
                       fmt::format("the config is larger than the limit of {}", format_bytes(k_max_config_bytes)));
    }
    if (owner.user.size() > k_longest_label_bytes) {
        throw fields.error("user", fmt::format("is longer than {} bytes", k_longest_label_bytes));
    }

    JobRecord record{
        .id = random_uuid(),
        .page_token = new_token(),
        .gpu = gpu ? gpu->name : "",
        .backend = backend,
        .mode = config.mode,
        .task = clean_utf8(config.task_name.substr(0, k_longest_label_bytes)),
        .user = clean_utf8(owner.user),
        .is_from_submitter = owner.is_submitter,
        .config_bytes = config_text.size(),
        .warnings = config_warnings(*fields.raw("config")),
        .queue_timeout = checked_timeout("queue_timeout", fields.find<std::int64_t>("queue_timeout")),
        .run_timeout = checked_timeout("run_timeout", fields.find<std::int64_t>("run_timeout")),
        .wants_job_id = fields.get_or("lookup_job_id", false),
        .private_key = new_result_key(config.mode),
        .history = {{.state = JobState::accepted, .at = wall_now()}},
    };
    // The fingerprint is made from the parsed values, so that the order of the keys makes no difference.
    const json::array terms{record.gpu,
                            is_local,
                            owner.user,
                            record.queue_timeout.value_or(std::chrono::seconds(0)).count(),
                            record.run_timeout.value_or(std::chrono::seconds(0)).count(),
                            record.wants_job_id};
    std::string fingerprint = sha256_hex(write_json(terms) + config_text);
    if (limit) {
        limit_run_time(record, config, *limit);
    }
    return {.record = std::move(record), .config = std::move(config_text), .fingerprint = std::move(fingerprint)};
}

}  // namespace kernelpad::service
