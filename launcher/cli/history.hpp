#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/limits.hpp"
#include "common/job/config.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// A line of `kernelpad history`.
struct HistoryEntry {
    // `report` and `compare` accept this id. It is "@7", or the link to a service's page.
    std::string id;
    WallTime time;
    // This is the name of a backend, or the address of a service.
    std::string place;
    std::optional<std::string> url;
    std::string task;
    std::string mode;
    std::optional<std::string> submission;
    std::optional<std::string> sha256;
    std::optional<std::string> label;
    std::optional<std::string> commit;
    std::string hardware;
    // A service's job has no verdict until it ends.
    std::optional<Verdict> verdict;
    std::optional<Change> gate;
    // See job_time_ns().
    std::optional<double> mean_ns;
    // For a sweep, these values and all of the above are its winner's.
    json::object defines;
    std::uint64_t variants = 0;
    std::uint64_t candidates = 0;
    std::optional<Speedup> speedup;
    std::optional<std::string> baseline;
    std::optional<std::string> machine;
    std::optional<std::string> task_sha256;
    // Only a service's list has the user.
    std::optional<std::string> user;
};

// An entry must match every member that is set.
struct HistoryFilter {
    std::size_t limit = 1;
    std::optional<std::string> task;
    std::optional<std::string> machine;
    std::optional<std::string> user;
};

// What it takes to measure a job's submission again.
struct KeptSubmission {
    SourceFile file;
    // These are the values that the user gave with -D, without those of the task.
    std::vector<Define> defines;
};

// Fills in what the result itself tells. A private job's entry gets no mean.
[[nodiscard]] HistoryEntry history_entry_of(const Result& result);
[[nodiscard]] json::object to_json(const HistoryEntry& entry);

struct HistoryRetention {
    std::size_t jobs = 500;
    std::uint64_t bytes = k_gib;
};

// Tells whether the argument stands for an entry of the history. A file wins, whatever its name looks like.
[[nodiscard]] bool names_history_entry(const std::string& argument);

// The jobs that this user has sent from this machine, with their results. All of the user's processes share it.
class History {
public:
    History();
    explicit History(fs::path folder, HistoryRetention retention = {});

    // Returns the entry's id. A private job's result and submission are not kept.
    std::string add(const Result& result, const std::string& place,
                    const std::optional<KeptSubmission>& submission = {}, const std::string& page_url = {}) const;
    // Lists the newest first. An entry that cannot be read gives a warning.
    [[nodiscard]] std::vector<HistoryEntry> list(const HistoryFilter& filter, std::vector<std::string>& warnings) const;

    // These take an entry's id, or "@last". They throw bad input.
    [[nodiscard]] HistoryEntry entry_of(std::string_view id) const;
    [[nodiscard]] Result result_of(std::string_view id) const;
    // The file has the name that its author gave it.
    [[nodiscard]] fs::path submission_of(std::string_view id) const;

private:
    [[nodiscard]] std::uint64_t number_of(std::string_view id) const;
    [[nodiscard]] HistoryEntry read_entry(std::uint64_t number) const;
    [[nodiscard]] std::vector<std::uint64_t> numbers_newest_first() const;
    [[nodiscard]] fs::path folder_of(std::uint64_t number) const { return m_folder / std::to_string(number); }
    void prune(std::uint64_t spared) const;

    fs::path m_folder;
    HistoryRetention m_retention;
};

}  // namespace kernelpad
