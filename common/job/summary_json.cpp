#include <algorithm>

#include <fmt/core.h>

#include "common/job/excerpts.hpp"
#include "common/job/summary.hpp"
#include "common/json/keys.hpp"

namespace kernelpad {
namespace {

// A harness chooses the specs and the messages, and a result that repeats them must still fit its readers' limit.
constexpr std::size_t k_typed_spec_bytes = 1024;
constexpr std::size_t k_typed_message_bytes = std::size_t{16} * 1024;
constexpr std::size_t k_typed_message_bytes_in_stage = std::size_t{256} * 1024;
constexpr std::size_t k_typed_message_lines = 200;

void add_times(json::object& object, const CaseResult& one) {
    const bool is_count = one.runs && *one.runs >= 0 && *one.runs < 1e18;
    object["runs"] = is_count ? json::value(static_cast<std::uint64_t>(*one.runs)) : json::value();
    for (const auto& [key, time] : {std::pair{"mean_ns", one.mean},
                                    {"median_ns", one.median},
                                    {"std_ns", one.std_dev},
                                    {"err_ns", one.std_error},
                                    {"best_ns", one.best},
                                    {"worst_ns", one.worst}}) {
        object[key] = time && std::isfinite(*time) && *time >= 0 ? json::value(*time) : json::value();
    }
    for (const auto& [key, amount] : {std::pair{"bytes", one.work.bytes}, {"flops", one.work.flops}}) {
        if (amount) {
            object[key] = *amount;
            object[fmt::format("{}_per_second", key)] = json_or_null(one.per_second(amount));
        }
    }
}

json::object failure_to_json(const JobFailure& failure) {
    return {{"variant", json_or_null(failure.variant)},
            {"stage", json_or_null(failure.stage)},
            {"case", json_or_null(failure.case_index)},
            {"verdict", name_of(failure.verdict)},
            {"cause", failure.cause},
            {"detail", failure.detail},
            {"detail_kind", name_of(failure.detail_kind)}};
}

json::object stage_summary_to_json(const StageSummary& stage) {
    return {{"key", stage.key},
            {"title", stage.title},
            {"passed_cases", stage.passed_cases},
            {"total_cases", stage.total_cases}};
}

json::object compared_case_to_json(const PairedCase& one) {
    json::value change;
    if (one.change) {
        change = json::object{{"percent", one.change->percent},
                              {"low_percent", json_or_null(one.change->low_percent)},
                              {"high_percent", json_or_null(one.change->high_percent)}};
    }
    return {{"spec", start_of(one.spec, k_typed_spec_bytes)},
            {"before_ns", json_or_null(one.before_ns)},
            {"after_ns", json_or_null(one.after_ns)},
            {"change", std::move(change)}};
}

}  // namespace

json::object to_json(const Summary& summary) {
    return {{"outcome", name_of(summary.outcome)},
            {"title", summary.title},
            {"caveat", summary.caveat},
            {"failures", json_array(summary.failures, failure_to_json)},
            {"stages", json_array(summary.stages, stage_summary_to_json)},
            {"build_stage", json_or_null(summary.build_stage)},
            {"timed_stage", json_or_null(summary.timed_stage)},
            {"variant_notes", json_array(summary.variant_notes)},
            {"best_variant", json_or_null(summary.best_variant)},
            {"compared_cases", json_array(summary.compared_cases, compared_case_to_json)},
            {"speedup_note", summary.speedup_note},
            {"batch_note", summary.batch_note},
            {"audit_note", summary.audit_note},
            {"audit_warning", summary.audit_warning},
            {"score_unverified", summary.is_score_unverified},
            {"warnings", json_array(summary.warnings)}};
}

json::array cases_to_json(const EvalResult& stage) {
    const std::vector<CaseResult> cases = shown_cases(stage);
    const auto messages = std::ranges::count_if(cases, [](const CaseResult& one) { return !one.message.empty(); });
    const std::size_t message_bytes =
        std::min(k_typed_message_bytes, k_typed_message_bytes_in_stage / std::max<std::size_t>(messages, 1));
    return json_array(cases, [&](const CaseResult& one) {
        json::object object{
            {"index", one.index}, {"spec", start_of(one.spec, k_typed_spec_bytes)}, {"status", nullptr}};
        if (one.has_passed() || one.has_failed()) {
            object["status"] = one.has_passed() ? "pass" : "fail";
        }
        if (!one.message.empty()) {
            object["message"] = both_ends_of(one.message, k_typed_message_lines, message_bytes);
        }
        if (row_of(stage.kind().value_or(StageKind::benchmark)).is_timed) {
            add_times(object, one);
        }
        if (one.speedup) {
            object["speedup"] = write_keys(*one.speedup);
        }
        return object;
    });
}

}  // namespace kernelpad
