#include "launcher/service/http/filter_query.hpp"

#include <fmt/format.h>

#include "common/text/spelling.hpp"
#include "common/text/text.hpp"

namespace kernelpad::service {

JobFilter filter_of(const Call& call, std::span<const std::string_view> others) {
    JobFilter filter;
    if (!call.caller.is_admin()) {
        filter.open_to = call.caller.user;
    }
    for (const auto& [name, value] : call.query) {
        if (name == "state") {
            filter.state = parse_enum<JobState>(value);
        } else if (name == "verdict") {
            filter.verdict = parse_enum<Verdict>(value);
        } else if (name == "gpu") {
            filter.gpu = value;
        } else if (name == "user") {
            filter.user = value;
        } else if (name == "task") {
            filter.task = value;
        } else if (name == "machine") {
            filter.machine = value;
        } else if (name == "id") {
            filter.id_prefix = value;
        } else if (name == "page") {
            filter.page_token = value;
        } else if (name == "run") {
            filter.run_id = parse_number<std::int64_t>(value);
            if (!filter.run_id) {
                throw bad_input("run must be the id of a workflow run");
            }
        } else if (name == "match") {
            filter.matches_part = value == "part";
            if (value != "part" && value != "whole") {
                throw bad_input("match must be whole or part");
            }
        } else if (std::ranges::count(others, name) == 0) {
            // A mistyped filter is refused, because ignoring it would match every job.
            std::vector<std::string_view> known{"state",   "verdict", "gpu",  "user", "task",
                                                "machine", "id",      "page", "run",  "match"};
            known.insert(known.end(), others.begin(), others.end());
            throw bad_input(fmt::format("unknown parameter '{}'", name),
                            did_you_mean(name, known, fmt::format("use: {}", fmt::join(known, ", "))));
        }
    }
    return filter;
}

}  // namespace kernelpad::service
