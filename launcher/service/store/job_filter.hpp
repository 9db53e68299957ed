#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launcher/service/store/job_record.hpp"
#include "launcher/traces/sqlite.hpp"

namespace kernelpad::service {

// A job must match every member that is set.
struct JobFilter {
    std::optional<JobState> state;
    std::optional<Verdict> verdict;
    std::optional<std::string> gpu;
    std::optional<std::string> user;
    std::optional<std::string> task;
    // If this is set, the job's GPU, user and task need only contain the text, in upper or lower case.
    bool matches_part = false;
    std::optional<std::string> id_prefix;
    std::optional<std::string> page_token;
    // See JobRecord::is_open_to().
    std::optional<std::string> open_to;
    bool is_unfinished = false;
    std::optional<std::int64_t> before_sequence;
    std::size_t limit = INT32_MAX;
};

// Returns the filter as a condition on the table `jobs`, and appends its parameters, which borrow from the filter.
[[nodiscard]] std::string sql_condition(const JobFilter& filter, std::vector<sqlite::Value>& values);

}  // namespace kernelpad::service
