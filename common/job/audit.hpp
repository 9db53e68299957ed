#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/enum_names.hpp"

// The audit checks a ranked job again, from outside the submission's process. See docs/security.md.
namespace kernelpad {

// The names of the task's Python functions, each as `function` or `module.function`.
struct AuditOptions {
    bool is_on = true;
    std::string generate = "generate_input";
    std::string check = "check_implementation";
    std::string reference = "ref_kernel";
    std::string kernel = "custom_kernel";

    bool operator==(const AuditOptions&) const = default;
};

// Pairs each of those names with its key in task.yml and in the config.
inline constexpr std::array k_audit_functions{
    std::pair{"generate", &AuditOptions::generate},
    std::pair{"check", &AuditOptions::check},
    std::pair{"reference", &AuditOptions::reference},
    std::pair{"kernel", &AuditOptions::kernel},
};

// Throws bad input unless the name has the form `function` or `module.function`.
void validate_function_name(std::string_view name);

enum class AuditStatus { confirmed, refuted, inconclusive, unsupported };

template <>
struct EnumNames<AuditStatus> {
    static constexpr std::string_view noun = "audit status";
    static constexpr std::array names{"confirmed", "refuted", "inconclusive", "unsupported"};
};

struct AuditedCase {
    std::string spec;
    // The harness's mean.
    double claimed_ns = 0;
    // The time for a call in the quickest round, with the hand-over.
    double audited_ns = 0;
    // How much work could hide in a call without the audit seeing it.
    double resolution_ns = 0;
    // The time of fixed work in trusted code, which shows how quick the machine was. It is the task's reference, or for
    // a native task the hand-over.
    std::optional<double> reference_ns;
};

struct Audit {
    AuditStatus status = AuditStatus::unsupported;
    std::string reason;
    // The cases that the audit timed.
    std::vector<AuditedCase> cases;
    // The factor by which the score could at most be too good, if that is known. `confirmed` means less than 2.
    std::optional<double> max_gain;
};

// Gives the sentence that warns of a score that the audit neither confirmed nor refuted, and otherwise "".
[[nodiscard]] std::string audit_warning(const Audit& audit);

}  // namespace kernelpad
