#pragma once

#include <string>

#include "common/job/result.hpp"

// The timed cases of `stage`, in each format of docs/records.md.
namespace kernelpad {

// The PyTorch OSS benchmark database's schema v3: a record for each case and metric.
[[nodiscard]] json::array v3_records(const Result& result, const EvalResult& stage);

// A row for each case.
[[nodiscard]] std::string csv_records(const Result& result, const EvalResult& stage);

// github-action-benchmark's customSmallerIsBetter: an entry for each case.
[[nodiscard]] json::array action_benchmark_entries(const Result& result, const EvalResult& stage);

}  // namespace kernelpad
