#include "common/job/candidate_line.hpp"

#include "common/json/keys.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_candidate_prefix = "candidate ";

}  // namespace

std::string candidate_line(const CandidateResult& candidate) {
    // In ASCII, no character of it needs escaping for a terminal.
    return std::string(k_candidate_prefix) + write_json(write_keys(candidate), JsonStyle::python);
}

std::optional<CandidateResult> parse_candidate_line(std::string_view line) {
    if (!line.starts_with(k_candidate_prefix)) {
        return std::nullopt;
    }
    try {
        const json::value value = parse_json(line.substr(k_candidate_prefix.size()), "the runner's line");
        return read_keys<CandidateResult>(Fields(value, "candidate"));
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace kernelpad
