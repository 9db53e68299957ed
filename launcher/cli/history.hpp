#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/limits.hpp"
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
    // This is the geometric mean over the timed cases of a job that passed.
    std::optional<double> mean_ns;
};

// Fills in what the result itself tells. A private job's entry gets no mean.
[[nodiscard]] HistoryEntry history_entry_of(const Result& result);
[[nodiscard]] json::object to_json(const HistoryEntry& entry);

struct HistoryRetention {
    std::size_t jobs = 500;
    std::uint64_t bytes = k_gib;
};

// The jobs that this user has sent from this machine, with their results. All of the user's processes share it.
class History {
public:
    History();
    explicit History(fs::path folder, HistoryRetention retention = {});

    // Returns the entry's id. A private job's result is not kept.
    std::string add(const Result& result, const std::string& place) const;
    // Lists the newest first. An entry that cannot be read gives a warning.
    [[nodiscard]] std::vector<HistoryEntry> list(std::size_t limit, std::vector<std::string>& warnings) const;
    // Takes an entry's id, or "@last". Throws bad input.
    [[nodiscard]] Result result_of(std::string_view id) const;

private:
    [[nodiscard]] std::vector<std::uint64_t> numbers_newest_first() const;
    [[nodiscard]] fs::path folder_of(std::uint64_t number) const { return m_folder / std::to_string(number); }
    void prune(std::uint64_t spared) const;

    fs::path m_folder;
    HistoryRetention m_retention;
};

}  // namespace kernelpad
