#include "launcher/setup/check_result.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/text/utf8.hpp"

namespace kernelpad {

CheckResult check_result_from(std::string check, Severity severity, const Error& error) {
    return {std::move(check), severity, error.what(), error.hint()};
}

bool has_problem(const CheckResults& results) {
    return std::ranges::count(results, Severity::problem, &CheckResult::severity) > 0;
}

std::string to_text(const CheckResults& results) {
    std::string text;
    for (const CheckResult& result : results) {
        text += fmt::format("  {:<8} {:<20} {}\n", name_of(result.severity), printable_line(result.check),
                            printable_line(result.detail));
        if (!result.cure.empty()) {
            text += fmt::format("{:<32}→ {}\n", "", printable_line(result.cure));
        }
    }
    return text;
}

json::object to_json(const CheckResult& result) {
    return {{"check", result.check},
            {"severity", name_of(result.severity)},
            {"detail", result.detail},
            {"cure", result.cure.empty() ? json::value() : json::value(result.cure)}};
}

}  // namespace kernelpad
