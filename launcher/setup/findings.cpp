#include "launcher/setup/findings.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/text/utf8.hpp"

namespace kernelpad {

Finding finding_from(std::string check, Severity severity, const Error& error) {
    return {std::move(check), severity, error.what(), error.hint()};
}

bool has_problem(const Findings& findings) {
    return std::ranges::count(findings, Severity::problem, &Finding::severity) > 0;
}

std::string to_text(const Findings& findings) {
    std::string text;
    for (const Finding& finding : findings) {
        text += fmt::format("  {:<8} {:<20} {}\n", name_of(finding.severity), printable_line(finding.check),
                            printable_line(finding.detail));
        if (!finding.cure.empty()) {
            text += fmt::format("{:<32}→ {}\n", "", printable_line(finding.cure));
        }
    }
    return text;
}

json::object to_json(const Finding& finding) {
    return {{"check", finding.check},
            {"severity", name_of(finding.severity)},
            {"detail", finding.detail},
            {"cure", finding.cure.empty() ? json::value() : json::value(finding.cure)}};
}

}  // namespace kernelpad
