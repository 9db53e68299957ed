#include "launcher/records/measurements.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "launcher/records/timings.hpp"

namespace kernelpad {
namespace {

void read_result_timings(const json::value& document, const std::string& name, Measurements& target) {
    const Result result = result_from_json(document, name, ErrorKind::bad_input);
    if (result.verdict != Verdict::passed) {
        target.failure = result.verdict;
    }
    if (const EvalResult* stage = timed_stage(result)) {
        const std::vector<CaseResult> cases = timed_cases(*stage);
        // kernelbot's runner passes a mean of zero or NaN, and such a case must not slip through as missing.
        if (!target.failure && cases.size() < case_results(stage->run->result, StageKind::benchmark).size()) {
            target.failure = Verdict::invalid_result;
        }
        for (const CaseResult& one : cases) {
            target.cases.push_back({result.task.name, hardware_name(result.system),
                                    std::chrono::system_clock::to_time_t(stage->end), one, stage->key});
        }
    }
}

std::string nested_text(const std::optional<Fields>& fields, std::string_view object, std::string_view key) {
    const std::optional<Fields> inner = fields ? fields->find_object(object) : std::nullopt;
    return inner ? inner->text(key) : "";
}

// Gathers the records of one case, each of which holds one metric. Metrics that are not ours are passed over.
void read_record_timings(const json::array& records, const std::string& name, Measurements& target) {
    std::map<std::tuple<std::string, std::string, std::int64_t, std::string>, std::size_t> positions;
    for (std::size_t index = 0; index < records.size(); ++index) {
        const Fields record(records[index], fmt::format("{}: record[{}]", name, index), ErrorKind::bad_input);
        const Fields values = record.object("metric");
        const auto* metric = std::ranges::find(k_metrics, values.text("name"), &Metric::name);
        if (metric == k_metrics.end()) {
            continue;
        }
        const json::value* list = values.raw("benchmark_values");
        if (list == nullptr || !list->is_array() || list->get_array().size() != 1 ||
            !list->get_array()[0].is_number()) {
            throw values.error("benchmark_values", "must be a list of one number");
        }

        const std::vector<Fields> runners = record.objects("runners");
        const Fields model = record.object("model");
        Measurement one{model.text("name"), runners.empty() ? "" : runners[0].text("type"),
                        record.get_or<std::int64_t>("timestamp", 0)};
        one.stage = nested_text(record.find_object("benchmark"), "extra_info", "stage");
        one.timing.spec = nested_text(model, "extra_info", "spec");
        const auto [position, is_new] =
            positions.try_emplace({one.task, one.hardware, one.timestamp, one.timing.spec}, target.cases.size());
        if (is_new) {
            target.cases.push_back(std::move(one));
        }
        target.cases[position->second].timing.*metric->member =
            list->get_array()[0].to_number<double>() * metric->divisor;
    }
}

// JSONEachRow, as the uploader stores records, becomes an array.
json::value parse_document_or_rows(std::string_view text, const std::string& name) {
    const std::string_view rows = trim(text);
    const std::string_view first = trim(first_line(rows));
    const bool has_rows =
        first.size() < rows.size() && first.starts_with('{') && first.ends_with('}') && contains(first, "\"metric\"");
    return has_rows ? parse_json_rows(text, name) : parse_json(text, name, ErrorKind::bad_input, JsonDialect::typed);
}

void read_timings_file(const fs::path& path, Measurements& target) {
    const std::string text = read_text_file(path, k_max_result_bytes);
    if (text.starts_with("task,case,")) {
        throw bad_input(fmt::format("{} holds the records for spreadsheets, which cannot be compared", path.string()),
                        "give the .json file beside it, or their folder");
    }
    const json::value document = parse_document_or_rows(text, path.string());
    if (document.is_array()) {
        read_record_timings(document.get_array(), path.string(), target);
    } else if (document.is_object() && document.get_object().contains("metric")) {
        read_record_timings(json::array(1, document), path.string(), target);
    } else {
        read_result_timings(document, path.string(), target);
    }
}

}  // namespace

Measurements load_measurements(const fs::path& path) {
    std::vector<fs::path> files{path};
    if (std::error_code ignored; fs::is_directory(path, ignored)) {
        files.assign(fs::directory_iterator(path), {});
        std::erase_if(files, [](const fs::path& file) {
            // An archive made on macOS has a hidden twin of each file.
            return to_lower(file.extension().native()) != ".json" || file.filename().native().starts_with("._");
        });
        std::ranges::sort(files);
    }

    Measurements measurements{.source = path.string()};
    for (const fs::path& file : files) {
        read_timings_file(file, measurements);
    }
    for (const Measurement& one : measurements.cases) {
        if (one.timing.spec.empty() || !one.timing.has_usable_mean()) {
            throw bad_input(
                fmt::format("{}: the case '{}' lacks a spec or a positive mean", path.string(), one.timing.spec));
        }
    }
    return measurements;
}

}  // namespace kernelpad
