#pragma once

#include <string>

#include "common/job/result.hpp"

// These write the timed cases of `stage`, in each format of docs/records.md.
namespace kernelpad {

// If the commit is unknown, this holds only the workflow run's repository. The uploader skips a file without one.
[[nodiscard]] inline Commit recorded_commit(const Result& result) {
    return result.commit.value_or(Commit{.repo = result.workflow_run ? result.workflow_run->repo : ""});
}

// Schema v3 of the PyTorch OSS benchmark database has a record for each case and metric.
[[nodiscard]] json::array v3_records(const Result& result, const EvalResult& stage);

// The table has a row for each case.
[[nodiscard]] std::string csv_records(const Result& result, const EvalResult& stage);

// The format customSmallerIsBetter of github-action-benchmark has an entry for each case.
[[nodiscard]] json::array action_benchmark_entries(const Result& result, const EvalResult& stage);

}  // namespace kernelpad
