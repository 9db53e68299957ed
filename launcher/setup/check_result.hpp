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
struct CheckResult {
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

using CheckResults = std::vector<CheckResult>;

// The error's hint becomes the cure.
[[nodiscard]] CheckResult check_result_from(std::string check, Severity severity, const Error& error);

[[nodiscard]] bool has_problem(const CheckResults& results);

// The text is safe to print to a terminal.
[[nodiscard]] std::string to_text(const CheckResults& results);
[[nodiscard]] json::object to_json(const CheckResult& result);

}  // namespace kernelpad
