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
    std::optional<std::string> machine;
    // If this is set, the four names above need only contain the text, in upper or lower case. The GPU of a local job
    // then has the word "local" after its name, as in the operator's list.
    bool matches_part = false;
    std::optional<std::string> id_prefix;
    std::optional<std::string> page_token;
    // This is the id of a run on GitHub.
    std::optional<std::int64_t> run_id;
    // See JobRecord::is_open_to().
    std::optional<std::string> open_to;
    bool is_unfinished = false;
    std::optional<std::int64_t> before_sequence;
    std::size_t limit = INT32_MAX;
};

// Defines the SQL functions that sql_condition() uses.
void define_filter_functions(sqlite::Database& database);

// Returns the filter as a condition on the table `jobs`, and appends its parameters, which borrow from the filter.
[[nodiscard]] std::string sql_condition(const JobFilter& filter, std::vector<sqlite::Value>& values);

}  // namespace kernelpad::service
