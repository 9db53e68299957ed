#include "launcher/results/measurements.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/timings.hpp"

namespace kernelpad {
namespace {

void read_result_timings(const Result& result, Measurements& target) {
    if (result.verdict != Verdict::passed) {
        target.failure = result.verdict;
    }
    if (const EvalResult* stage = timed_stage(result)) {
        const std::vector<CaseResult> cases = reported_times(result);
        // kernelbot's runner passes a mean of zero or NaN, and such a case must not slip through as missing.
        if (!target.failure && cases.size() < stage->cases().size()) {
            target.failure = Verdict::invalid_result;
        }
        for (const CaseResult& one : cases) {
            target.cases.push_back({result.task.name, hardware_name(result.system),
                                    std::chrono::system_clock::to_time_t(stage->end), one,
                                    timed_variant(result) != nullptr ? k_rounds_stage : stage->key, result.machine.name,
                                    result.task.sha256});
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
    std::set<std::string> foreign_metrics;
    for (std::size_t index = 0; index < records.size(); ++index) {
        const Fields record(records[index], fmt::format("{}: record[{}]", name, index), ErrorKind::bad_input);
        const Fields values = record.object("metric");
        const auto* metric = std::ranges::find(k_metrics, values.text("name"), &Metric::name);
        if (metric == k_metrics.end()) {
            foreign_metrics.insert(values.text("name"));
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
        one.machine = runners.empty() ? "" : nested_text(runners[0], "extra_info", "machine");
        one.task_sha256 = nested_text(model, "extra_info", "task_sha256");
        one.timing.spec = nested_text(model, "extra_info", "spec");
        const auto [position, is_new] =
            positions.try_emplace({one.task, one.hardware, one.timestamp, one.timing.spec}, target.cases.size());
        // Two jobs may end in the same second, and a task may have a case twice.
        if (is_new || target.cases[position->second].timing.*metric->member) {
            position->second = target.cases.size();
            target.cases.push_back(std::move(one));
        }
        target.cases[position->second].timing.*metric->member =
            list->get_array()[0].to_number<double>() * metric->divisor;
    }
    foreign_metrics.erase(k_speedup_metric);
    if (!foreign_metrics.empty()) {
        target.warnings.push_back(
            fmt::format("{} has metrics that are not compared: {}", name,
                        printable_line(fmt::format("{}", fmt::join(foreign_metrics, ", ")), 200)));
    }
}

// The database's uploader stores one record to a line. Such a file is read as an array.
json::value parse_document_or_rows(std::string_view text, const std::string& name) {
    const std::string_view rows = trim(text);
    const std::string_view first = trim(first_line(rows));
    const bool has_rows = first.size() < rows.size() && first.starts_with('{') && first.ends_with('}');
    return has_rows ? parse_json_rows(text, name) : parse_json(text, name, ErrorKind::bad_input, JsonDialect::relaxed);
}

// Returns whether the file is a result.
bool read_timings_file(const fs::path& path, Measurements& target) {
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
        const std::size_t before = target.cases.size();
        read_result_timings(result_from_json(document, path.string(), ErrorKind::bad_input), target);
        if (target.cases.size() == before && !target.failure) {
            target.warnings.push_back(path.string() + " holds no benchmark timings");
        }
        return true;
    }
    return false;
}

std::vector<fs::path> timing_files_in(const fs::path& folder, std::vector<std::string>& warnings) {
    std::vector<fs::path> entries(fs::directory_iterator(folder), {});
    std::ranges::sort(entries);
    std::vector<fs::path> files;
    for (const fs::path& entry : entries) {
        const std::string extension = to_lower(entry.extension().native());
        // An archive made on macOS has a hidden twin of each file, and our own subfolder repeats the records.
        if (entry.filename().native().starts_with("._") || entry.filename() == "github-action-benchmark") {
            continue;
        }
        if (extension == ".json") {
            files.push_back(entry);
        } else if (std::error_code ignored;
                   extension == ".jsonl" || extension == ".zip" || fs::is_directory(entry, ignored)) {
            warnings.push_back(entry.string() + " is not compared: only a folder's own *.json files are");
        }
    }
    return files;
}

Measurements checked(Measurements measurements) {
    for (const Measurement& one : measurements.cases) {
        if (one.timing.spec.empty() || !one.timing.has_usable_mean()) {
            throw bad_input(
                fmt::format("{}: the case '{}' lacks a spec or a positive mean", measurements.source, one.timing.spec));
        }
    }
    return measurements;
}

}  // namespace

Measurements measurements_of(const Result& result, std::string source) {
    Measurements measurements{.source = std::move(source), .is_one_result = true};
    read_result_timings(result, measurements);
    return checked(std::move(measurements));
}

Measurements load_measurements(const fs::path& path) {
    Measurements measurements{.source = path.string()};
    if (std::error_code ignored; fs::is_directory(path, ignored)) {
        for (const fs::path& file : timing_files_in(path, measurements.warnings)) {
            read_timings_file(file, measurements);
        }
    } else {
        measurements.is_one_result = read_timings_file(path, measurements);
    }
    return checked(std::move(measurements));
}

}  // namespace kernelpad
