#include "launcher/results/brief.hpp"

#include <algorithm>

#include "common/json/keys.hpp"
#include "common/text/text.hpp"
#include "launcher/results/timings.hpp"

namespace kernelpad {
namespace {

std::string reason_in_a_line(const JobFailure& failure) {
    const std::string_view text = trim(failure.cause.empty() ? failure.detail : failure.cause);
    return text.empty() ? to_lower(title_of(failure.verdict)) : std::string(first_line(text));
}

json::object brief_case(const CaseResult& one) {
    json::object object{{"spec", one.spec}, {"time_ns", *one.mean}};
    if (one.speedup) {
        object["speedup"] = write_keys(*one.speedup);
    }
    return object;
}

json::object brief_variant(const VariantResult& variant, const Summary& summary) {
    json::object object{{"name", variant.name}, {"verdict", name_of(variant.verdict)}};
    if (variant.time_ns) {
        object["time_ns"] = *variant.time_ns;
    }
    if (variant.speedup) {
        object["speedup"] = write_keys(*variant.speedup);
    }
    const auto failure = std::ranges::find(summary.failures, variant.name, &JobFailure::variant);
    set_if_known(object, "reason", failure == summary.failures.end() ? "" : reason_in_a_line(*failure));
    set_if_known(object, "within_noise", variant.is_within_noise);
    return object;
}

std::vector<std::string> all_warnings(const Result& result) {
    std::vector<std::string> warnings = result.warnings;
    for (const EvalResult& stage : result.runs) {
        for (const std::string& warning : stage.warnings) {
            if (std::ranges::count(warnings, warning) == 0) {
                warnings.push_back(warning);
            }
        }
    }
    return warnings;
}

}  // namespace

json::object brief_json(const Result& result) {
    const Summary summary = summarize(result);
    const std::string reason =
        result.verdict == Verdict::passed ? summary.caveat : reason_in_a_line(summary.failures.front());
    json::object brief{{"verdict", name_of(result.verdict)},
                       {"reason", reason.empty() ? json::value() : json::value(reason)},
                       {"time_ns", json_or_null(job_time_ns(result))},
                       {"speedup", Codec<std::optional<Speedup>>::write(result.speedup)}};
    set_if_known(brief, "baseline", result.baseline);
    set_if_known(brief, "score_seconds", result.score_seconds.value_or(0));
    set_if_known(brief, "audit", audit_status(result));
    set_if_known(brief, "gate", result.gate ? name_of(*result.gate) : std::string_view());
    set_if_known(brief, "detail", result.verdict == Verdict::passed ? "" : summary.failures.front().detail);
    set_if_known(brief, "explored", result.exploration ? result.exploration->checked : 0);
    set_if_known(brief, "hint", result.hint);
    set_if_known(brief, "cases", json_array(reported_times(result), brief_case));
    set_if_known(brief, "variants",
                 json_array(result.variants, [&](const VariantResult& one) { return brief_variant(one, summary); }));
    set_if_known(brief, "warnings", json_array(all_warnings(result)));
    return brief;
}

}  // namespace kernelpad
