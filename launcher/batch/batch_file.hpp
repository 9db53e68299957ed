#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/job/result.hpp"
#include "launcher/batch/candidates.hpp"

namespace kernelpad {

// The file that gets a JSON line for each candidate, and by which a batch is resumed. A line is appended as soon as it
// is known, so a kill loses at most the line that was being written.
class BatchFile {
public:
    // Creates or reads the file, and keeps other batches out of it. The candidates must outlive this.
    // Throws bad input if the file holds anything but a batch's lines.
    BatchFile(const fs::path& path, std::span<const Candidate> candidates);

    // Has a result for each candidate that is done, whether now or by an earlier command.
    [[nodiscard]] const std::vector<std::optional<CandidateResult>>& results() const { return m_results; }

    // The first call also removes the lines that the candidates got from other files or options.
    void add(std::size_t candidate, const CandidateResult& result, const std::string& digest);
    // Puts the lines in the manifest's order, behind any that are not the manifest's.
    void sort();

private:
    void open_and_lock();
    void take_earlier_lines(const json::array& lines);
    [[nodiscard]] std::string whole_text() const;
    void rewrite();

    fs::path m_path;
    std::span<const Candidate> m_candidates;
    Descriptor m_file;
    // A pipe or a terminal is only written to.
    bool m_is_regular = true;
    bool m_needs_cleaning = false;
    std::vector<std::optional<CandidateResult>> m_results;
    std::vector<std::string> m_lines;
    std::string m_other_lines;
};

}  // namespace kernelpad
