#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "common/trace/readers.hpp"

namespace kernelpad {

// These limits apply to the capture of one start of the harness.
inline constexpr std::size_t k_max_capture_files = 256;
inline constexpr std::uint64_t k_max_capture_read_bytes = 2 * k_gib;
inline constexpr std::chrono::seconds k_capture_read_time{60};
// This limit applies to the profilers' own files that are kept beside one trace.
inline constexpr std::uint64_t k_max_kept_bytes = 512 * k_mib;

// What a profile run gathers over its passes.
struct ProfileOutput {
    tracing::Trace& trace;
    // The run's files go here, to profile_data/<run key>.
    fs::path folder;
    std::uint64_t kept_bytes = 0;
    std::vector<std::string> warnings;

    // Adds a warning as one line with its cure, unless there are too many already.
    void warn(std::string_view problem, std::string_view cure = {});
};

// A folder that the sandbox could write, now that all its processes are gone. Only regular files with plain names
// directly in it count. Trouble with any of them is a warning.
class Capture {
public:
    Capture(fs::path folder, ProfileOutput& output);

    // Returns the matching names in sorted order.
    [[nodiscard]] std::vector<std::string> names(std::string_view prefix, std::string_view suffix) const;

    // Returns the first 64 KiB of a file, or "" if there is no such file.
    [[nodiscard]] std::string head(const std::string& name) const;

    // Adds a file's events to the trace. Returns false if the file is malformed, though some may have been added.
    bool read(const std::string& name, const tracing::ReadOptions& options = {});

    // Joins those of the files that start with `magic`, white space aside, into one among the run's files.
    void keep(const std::vector<std::string>& names, std::string_view magic, const std::string& kept_name);
    void keep(const std::string& name, std::string_view magic) { keep({name}, magic, name); }

    [[nodiscard]] ProfileOutput& output() const { return m_output; }

private:
    [[nodiscard]] Descriptor open_file(const std::string& name) const;

    fs::path m_folder;
    ProfileOutput& m_output;
    std::vector<std::string> m_names;
    tracing::ReadAllowance m_allowance;
};

}  // namespace kernelpad
