#pragma once

#include <array>
#include <string>
#include <vector>

#include "common/base/enum_names.hpp"
#include "common/json/json.hpp"

namespace kernelpad {

enum class Severity {
    ok,
    note,     // Something is absent that may not be wanted, or could not be checked.
    warning,  // Some jobs will fail or be less safe.
    problem,  // No job can run, or none on a GPU that was asked about.
};

// One line of `kernelpad doctor`.
struct Finding {
    std::string check;
    Severity severity = Severity::ok;
    std::string detail;
    std::string cure;
};

template <>
struct EnumNames<Severity> {
    static constexpr std::string_view noun = "severity";
    static constexpr std::array names{"ok", "note", "warning", "problem"};
};

using Findings = std::vector<Finding>;

// The error's hint becomes the cure.
[[nodiscard]] Finding finding_from(std::string check, Severity severity, const Error& error);

[[nodiscard]] bool has_problem(const Findings& findings);

// The text is safe to print to a terminal.
[[nodiscard]] std::string to_text(const Findings& findings);
[[nodiscard]] json::object to_json(const Finding& finding);

}  // namespace kernelpad
