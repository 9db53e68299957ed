#include "launcher/results/record_files.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

#include "common/base/crypto.hpp"
#include "common/base/environment.hpp"
#include "common/job/config.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"
#include "launcher/results/record_formats.hpp"
#include "launcher/results/timings.hpp"

namespace kernelpad {
namespace {

std::string record_file_stem(const Result& result, const EvalResult& stage) {
    std::string name = result.task.name.empty() ? "job" : result.task.name.substr(0, 60);
    std::ranges::replace_if(name, [](char byte) { return !is_alphanumeric({&byte, 1}, "-"); }, '_');
    const json::array identity{result.task.name, result.system.hostname, format_precise_time(stage.start),
                               stage.run->result.members()};
    return fmt::format("{}-{}", name, sha256_hex(write_json(identity)).substr(0, 16));
}

std::uint64_t id_from_environment(const char* name) {
    return parse_number<std::uint64_t>(get_env(name).value_or("")).value_or(0);
}

}  // namespace

void check_records_folder(const fs::path& folder) {
    std::error_code ignored;
    fs::path existing = fs::absolute(folder, ignored);
    while (!fs::exists(existing, ignored) && existing.has_relative_path()) {
        existing = existing.parent_path();
    }
    if (!fs::is_directory(existing, ignored) || access(existing.c_str(), W_OK | X_OK) != 0) {
        throw bad_input(fmt::format("cannot write records to '{}': '{}' is not a writable folder", folder.string(),
                                    existing.string()));
    }
}

std::optional<fs::path> write_records(const Result& result, const fs::path& folder) {
    const EvalResult* stage = timed_stage(result);
    if (result.verdict != Verdict::passed || result.task.mode == name_of(Mode::private_) || stage == nullptr ||
        timed_cases(*stage).empty()) {
        return std::nullopt;
    }
    const std::string stem = record_file_stem(result, *stage);
    fs::path v3_file = folder / (stem + ".json");
    write_file(v3_file, write_json(v3_records(result, *stage), JsonStyle::pretty) + '\n');
    write_file(folder / (stem + ".csv"), csv_records(result, *stage));
    // The v3 uploader reads every .json that lies directly in the folder.
    write_file(folder / "github-action-benchmark" / (stem + ".json"),
               write_json(action_benchmark_entries(result, *stage), JsonStyle::pretty) + '\n');
    return v3_file;
}

WorkflowRun workflow_run_from_environment() {
    WorkflowRun run{.id = id_from_environment("GITHUB_RUN_ID"), .attempt = id_from_environment("GITHUB_RUN_ATTEMPT")};
    if (run.id == 0) {
        throw bad_input("this is not a step of a workflow run: GITHUB_RUN_ID is not set to an id");
    }
    run.repo = get_env("GITHUB_REPOSITORY").value_or("");
    run.html_url = fmt::format("{}/{}/actions/runs/{}", get_env("GITHUB_SERVER_URL").value_or("https://github.com"),
                               run.repo, run.id);
    run.head_branch = get_env("GITHUB_HEAD_REF").value_or(get_env("GITHUB_REF_NAME").value_or(""));
    run.head_sha = get_env("GITHUB_SHA").value_or("");
    run.name = get_env("GITHUB_WORKFLOW").value_or("");
    return run;
}

}  // namespace kernelpad
