#include "launcher/cli/history.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "common/job/config.hpp"
#include "common/job/summary.hpp"
#include "common/json/keys.hpp"
#include "common/text/text.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/results/timings.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_entry_file = "entry.json";
constexpr const char* k_submission_folder = "submission";

bool is_private(const Result& result) {
    return result.task.mode == name_of(Mode::private_);
}

std::optional<std::string> text_if_known(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

void describe_measurement(HistoryEntry& entry, const Result& result) {
    entry.defines = result.defines;
    entry.variants = result.variants.size();
    entry.baseline = text_if_known(result.baseline);
    entry.machine = text_if_known(result.machine.name);
    entry.task_sha256 = text_if_known(result.task.sha256);
    if (!is_private(result)) {
        entry.mean_ns = job_time_ns(result);
        entry.speedup = result.speedup;
    }
}

// A config from elsewhere may give the submission any name.
fs::path file_name_for(const std::string& name) {
    const fs::path file = fs::path(name).filename();
    return unsafe_path_reason(file.native()) ? "submission" : file;
}

Result read_stored_result(const fs::path& file, std::string_view id) {
    return result_from_json(parse_json(read_file(file, 2 * k_max_result_bytes), file.native()), id);
}

std::uint64_t bytes_under(const fs::path& folder) {
    std::uint64_t bytes = 0;
    // Another process may be removing the folder.
    std::error_code gone;
    for (fs::recursive_directory_iterator file(folder, gone), end; !gone && file != end; file.increment(gone)) {
        std::error_code no_file;
        const std::uintmax_t size = file->file_size(no_file);
        bytes += no_file ? 0 : size;
    }
    return bytes;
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
    keys.add("defines", entry.defines);
    keys.add("variants", entry.variants);
    keys.add("candidates", entry.candidates);
    keys.add("speedup", entry.speedup);
    keys.add("baseline", entry.baseline);
    keys.add("machine", entry.machine);
    keys.add("task_sha256", entry.task_sha256);
    keys.add("user", entry.user);
}

json::object to_json(const HistoryEntry& entry) {
    return write_keys(entry);
}

HistoryEntry history_entry_of(const Result& result) {
    HistoryEntry entry{.task = result.task.name,
                       .mode = result.task.mode,
                       .hardware = hardware_name(result.system),
                       .verdict = result.verdict,
                       .gate = result.gate};
    describe_measurement(entry, result);
    if (result.workflow_run) {
        entry.url = result.workflow_run->html_url;
    } else if (const Artifact* artifact = find_newest(result.artifacts, k_result_artifact)) {
        entry.url = artifact->public_download_url;
    }
    // A batch has many tasks and submissions, and its result names at most the first.
    if (result.candidates) {
        entry.candidates = result.candidates->size();
        entry.task.clear();
    } else if (result.submission) {
        entry.submission = result.submission->name;
        entry.sha256 = result.submission->sha256;
    }
    entry.label = text_if_known(result.label);
    if (result.commit) {
        entry.commit = result.commit->sha;
    }
    return entry;
}

bool names_history_entry(const std::string& argument) {
    std::error_code unreachable;
    return argument.starts_with('@') && !fs::exists(argument, unreachable);
}

History::History() : History(state_folder() / "history") {}

History::History(fs::path folder, HistoryRetention retention) : m_folder(std::move(folder)), m_retention(retention) {}

std::string History::add(const Result& result, const std::string& place,
                         const std::optional<KeptSubmission>& submission, const std::string& page_url) const {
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
    entry.url = page_url.empty() ? entry.url : page_url;
    if (submission) {
        entry.submission = submission->file.name;
        entry.defines = to_json(submission->defines);
    }
    if (!is_private(result)) {
        write_file(folder_of(number) / k_result_member, write_json(to_json(result)));
        if (submission) {
            write_file(folder_of(number) / k_submission_folder / file_name_for(submission->file.name),
                       submission->file.text);
        }
    }
    write_file(folder_of(number) / k_entry_file, write_json(to_json(entry)));
    prune(number);
    return entry.id;
}

std::vector<HistoryEntry> History::list(const HistoryFilter& filter, std::vector<std::string>& warnings) const {
    std::vector<HistoryEntry> entries;
    for (const std::uint64_t number : numbers_newest_first()) {
        // An entry that lacks this file is still being written.
        if (std::error_code unreadable;
            entries.size() >= filter.limit || !fs::exists(folder_of(number) / k_entry_file, unreadable)) {
            continue;
        }
        try {
            HistoryEntry entry = read_entry(number);
            if ((!filter.task || filter.task == entry.task) && (!filter.machine || filter.machine == entry.machine)) {
                entries.push_back(std::move(entry));
            }
        } catch (const Error& error) {
            warnings.push_back(fmt::format("@{} is left out: {}", number, error.what()));
        }
    }
    return entries;
}

HistoryEntry History::entry_of(std::string_view id) const {
    return read_entry(number_of(id));
}

Result History::result_of(std::string_view id) const {
    const std::uint64_t number = number_of(id);
    const fs::path file = folder_of(number) / k_result_member;
    if (std::error_code unreadable; !fs::exists(file, unreadable)) {
        throw bad_input(fmt::format("@{} was a private job, whose result is not kept", number));
    }
    return read_stored_result(file, id);
}

fs::path History::submission_of(std::string_view id) const {
    const std::uint64_t number = number_of(id);
    const HistoryEntry entry = read_entry(number);
    fs::path file = folder_of(number) / k_submission_folder / file_name_for(entry.submission.value_or(""));
    if (std::error_code unreadable; !fs::exists(file, unreadable)) {
        throw bad_input(fmt::format("the history does not have the submission of @{}", number),
                        entry.mode == name_of(Mode::private_)
                            ? "that of a private job is not kept"
                            : "the job is older than this version of kernelpad, or its config named no submission");
    }
    return file;
}

std::uint64_t History::number_of(std::string_view id) const {
    std::vector<std::string> ignored;
    const std::vector<HistoryEntry> last = id == "@last" ? list({}, ignored) : std::vector<HistoryEntry>();
    id = last.empty() ? id : last.front().id;
    const std::uint64_t number = id.starts_with('@') ? parse_number<std::uint64_t>(id.substr(1)).value_or(0) : 0;
    if (std::error_code unreadable; !fs::exists(folder_of(number) / k_entry_file, unreadable)) {
        throw bad_input(fmt::format("the history has no entry {}", id),
                        fmt::format("`kernelpad history` lists the newest {} jobs{}", m_retention.jobs,
                                    id.starts_with('@') ? "" : "; name one like @7, or @last"));
    }
    return number;
}

HistoryEntry History::read_entry(std::uint64_t number) const {
    const fs::path file = folder_of(number) / k_entry_file;
    const json::value document = parse_json(read_file(file, k_max_config_bytes), file.native());
    const Fields fields(document, file);
    auto entry = read_keys<HistoryEntry>(fields);
    // An earlier version wrote no values into the entry, and for a sweep the mean of a single round.
    if (fields.raw("defines") == nullptr) {
        try {
            describe_measurement(entry, read_stored_result(folder_of(number) / k_result_member, entry.id));
        } catch (const Error&) {
            // The entry is still worth listing if its result is damaged or was private.
            return entry;
        }
    }
    return entry;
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
        bytes += bytes_under(folder_of(number));
        jobs += 1;
        if (number < spared && (jobs > m_retention.jobs || bytes > m_retention.bytes)) {
            remove_tree(folder_of(number));
        }
    }
}

}  // namespace kernelpad
