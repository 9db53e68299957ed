#pragma once

#include <string>

#include "common/job/result.hpp"

// The timed cases of `stage`, in each format of docs/records.md.
namespace kernelpad {

// Where the code is unknown, only the repository of the workflow run, without which the uploader skips a file.
[[nodiscard]] inline Commit recorded_commit(const Result& result) {
    return result.commit.value_or(Commit{.repo = result.workflow_run ? result.workflow_run->repo : ""});
}

// The PyTorch OSS benchmark database's schema v3: a record for each case and metric.
[[nodiscard]] json::array v3_records(const Result& result, const EvalResult& stage);

// A row for each case.
[[nodiscard]] std::string csv_records(const Result& result, const EvalResult& stage);

// github-action-benchmark's customSmallerIsBetter: an entry for each case.
[[nodiscard]] json::array action_benchmark_entries(const Result& result, const EvalResult& stage);

}  // namespace kernelpad
