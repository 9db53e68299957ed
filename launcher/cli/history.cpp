#include "launcher/cli/history.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "common/job/config.hpp"
#include "common/job/judge.hpp"
#include "common/job/summary.hpp"
#include "common/json/keys.hpp"
#include "common/text/text.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/results/timings.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_entry_file = "entry.json";

bool is_private(const Result& result) {
    return result.task.mode == name_of(Mode::private_);
}

std::optional<double> geometric_mean_ns(const Result& result) {
    const EvalResult* stage = timed_stage(result);
    const std::vector<CaseResult> cases = stage != nullptr ? timed_cases(*stage) : std::vector<CaseResult>();
    if (cases.empty() || result.verdict != Verdict::passed || is_private(result)) {
        return std::nullopt;
    }
    std::vector<double> means(cases.size());
    std::ranges::transform(cases, means.begin(), [](const CaseResult& one) { return *one.mean; });
    return geometric_mean(means);
}

}  // namespace

static void declare(Keys& keys, HistoryEntry& entry) {  // NOLINT(misc-use-anonymous-namespace): Keys would not find it.
    keys.require("id", entry.id);
    keys.require("time", entry.time);
    keys.add("place", entry.place);
    keys.add("url", entry.url);
    keys.add("task", entry.task);
    keys.add("mode", entry.mode);
    keys.add("submission", entry.submission);
    keys.add("sha256", entry.sha256);
    keys.add("label", entry.label);
    keys.add("commit", entry.commit);
    keys.add("hardware", entry.hardware);
    keys.add("verdict", entry.verdict);
    keys.add("gate", entry.gate);
    keys.add("mean_ns", entry.mean_ns);
}

json::object to_json(const HistoryEntry& entry) {
    return write_keys(entry);
}

HistoryEntry history_entry_of(const Result& result) {
    HistoryEntry entry{.task = result.task.name,
                       .mode = result.task.mode,
                       .hardware = hardware_name(result.system),
                       .verdict = result.verdict,
                       .gate = result.gate,
                       .mean_ns = geometric_mean_ns(result)};
    if (result.workflow_run) {
        entry.url = result.workflow_run->html_url;
    } else if (const Artifact* artifact = find_newest(result.artifacts, k_result_artifact)) {
        entry.url = artifact->public_download_url;
    }
    if (result.submission) {
        entry.submission = result.submission->name;
        entry.sha256 = result.submission->sha256;
    }
    if (!result.label.empty()) {
        entry.label = result.label;
    }
    if (result.commit) {
        entry.commit = result.commit->sha;
    }
    return entry;
}

History::History() : History(state_folder() / "history") {}

History::History(fs::path folder, HistoryRetention retention) : m_folder(std::move(folder)), m_retention(retention) {}

std::string History::add(const Result& result, const std::string& place) const {
    create_folders(m_folder);
    // Results quote their users' sources.
    fs::permissions(m_folder, fs::perms::owner_all);
    const std::vector<std::uint64_t> numbers = numbers_newest_first();
    std::uint64_t number = numbers.empty() ? 1 : numbers.front() + 1;
    // Creating the folder claims the number, since only one process can succeed at it.
    while (!fs::create_directory(folder_of(number))) {
        ++number;
    }

    HistoryEntry entry = history_entry_of(result);
    entry.id = fmt::format("@{}", number);
    entry.time = std::chrono::system_clock::now();
    entry.place = place;
    if (!is_private(result)) {
        write_file(folder_of(number) / k_result_member, write_json(to_json(result)));
    }
    write_file(folder_of(number) / k_entry_file, write_json(to_json(entry)));
    prune(number);
    return entry.id;
}

std::vector<HistoryEntry> History::list(std::size_t limit, std::vector<std::string>& warnings) const {
    std::vector<HistoryEntry> entries;
    for (const std::uint64_t number : numbers_newest_first()) {
        const fs::path file = folder_of(number) / k_entry_file;
        // An entry that lacks this file is still being written.
        if (std::error_code unreadable; entries.size() < limit && fs::exists(file, unreadable)) {
            try {
                const json::value document = parse_json(read_file(file, k_mib), file.native());
                entries.push_back(read_keys<HistoryEntry>(Fields(document, file)));
            } catch (const Error& error) {
                warnings.push_back(fmt::format("@{} is left out: {}", number, error.what()));
            }
        }
    }
    return entries;
}

Result History::result_of(std::string_view id) const {
    std::vector<std::string> ignored;
    const std::vector<HistoryEntry> last = list(id == "@last" ? 1 : 0, ignored);
    id = last.empty() ? id : last.front().id;
    const fs::path folder = folder_of(parse_number<std::uint64_t>(id.substr(1)).value_or(0));
    std::error_code unreadable;
    if (!fs::exists(folder / k_entry_file, unreadable)) {
        throw bad_input(fmt::format("the history has no entry {}", id),
                        fmt::format("`kernelpad history` lists the newest {} jobs", m_retention.jobs));
    }
    const fs::path file = folder / k_result_member;
    if (!fs::exists(file, unreadable)) {
        throw bad_input(fmt::format("{} was a private job, whose result is not kept", id));
    }
    return result_from_json(parse_json(read_file(file, 2 * k_max_result_bytes), file.native()), id);
}

std::vector<std::uint64_t> History::numbers_newest_first() const {
    std::vector<std::uint64_t> numbers;
    std::error_code absent;
    for (const fs::path& folder : fs::directory_iterator(m_folder, absent)) {
        if (const std::optional<std::uint64_t> number = parse_number<std::uint64_t>(folder.filename().native())) {
            numbers.push_back(*number);
        }
    }
    std::ranges::sort(numbers, std::greater());
    return numbers;
}

void History::prune(std::uint64_t spared) const {
    std::size_t jobs = 0;
    std::uint64_t bytes = 0;
    for (const std::uint64_t number : numbers_newest_first()) {
        std::error_code absent;
        const std::uintmax_t size = fs::file_size(folder_of(number) / k_result_member, absent);
        bytes += absent ? 0 : size;
        jobs += 1;
        if (number < spared && (jobs > m_retention.jobs || bytes > m_retention.bytes)) {
            remove_tree(folder_of(number));
        }
    }
}

}  // namespace kernelpad
