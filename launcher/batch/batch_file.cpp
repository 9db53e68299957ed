#include "launcher/batch/batch_file.hpp"

#include <algorithm>
#include <map>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/job/judge.hpp"
#include "common/json/keys.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_max_batch_file_bytes = 2 * k_gib;
// Every line begins with these bytes.
constexpr std::string_view k_line_start = R"({"task":)";

std::string key_of_line(std::string_view task, std::string_view submission, const json::value& label) {
    return write_json(json::array{task, submission, label});
}

// A line is ASCII, so that a kill cannot cut a character in two.
std::string text_of_line(const json::value& line) {
    return write_json(line, JsonStyle::python) + '\n';
}

json::object line_for(const ManifestEntry& entry, const CandidateResult& result, const std::string& digest) {
    json::object line{{"task", entry.task},
                      {"submission", entry.submission},
                      {"label", entry.label},
                      {"verdict", name_of(result.verdict)},
                      {"reason", result.reason.empty() ? json::value() : json::value(result.reason)},
                      {"time_ns", json_or_null(result.time_ns)},
                      {"speedup", Codec<std::optional<Speedup>>::write(result.speedup)}};
    set_if_known(line, "score_seconds", result.score_seconds.value_or(0));
    set_if_known(line, "audit", result.audit ? name_of(*result.audit) : std::string_view());
    set_if_known(line, "sizes", json_array(entry.sizes));
    line["job_sha256"] = digest.empty() ? json::value() : json::value(digest);
    return line;
}

// Reads only what the closing table needs.
CandidateResult result_in_line(const Fields& line) {
    CandidateResult result{.verdict = find_enum<Verdict>(line.text("verdict")).value_or(Verdict::error)};
    if (const std::optional<Fields> speedup = line.find_object("speedup")) {
        result.speedup = read_keys<Speedup>(*speedup);
    }
    return result;
}

// Tells whether the text is the start of a line whose writing was cut off.
bool is_torn_line(std::string_view text) {
    if (text.empty() || !(text.starts_with(k_line_start) || k_line_start.starts_with(text))) {
        return false;
    }
    try {
        static_cast<void>(parse_json(text, "the line"));
        return false;
    } catch (const Error&) {
        return true;
    }
}

}  // namespace

BatchFile::BatchFile(const fs::path& path, std::span<const Candidate> candidates)
    : m_path(path), m_candidates(candidates), m_results(candidates.size()), m_lines(candidates.size()) {
    create_folders(path.parent_path());
    open_and_lock();
    if (!m_is_regular) {
        return;
    }
    // Rewriting must not replace a symbolic link.
    m_path = fs::canonical(path);
    try {
        std::string text = decode_text(read_file(path, k_max_batch_file_bytes), path.native());
        const std::size_t last_line = text.rfind('\n') + 1;
        m_needs_cleaning = last_line != text.size() || text.size() != fs::file_size(path);
        if (is_torn_line(std::string_view(text).substr(last_line))) {
            text.resize(last_line);
        }
        take_earlier_lines(parse_json_rows(text, "it"));
    } catch (const Error& error) {
        throw bad_input(fmt::format("{} exists, and does not hold a batch's results: {}", path.string(), error.what()),
                        "give --out another file, or mend this one");
    }
}

void BatchFile::open_and_lock() {
    m_file = Descriptor(open(m_path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
    if (!m_file) {
        throw os_failure("write " + m_path.string(), ErrorKind::bad_input);
    }
    m_is_regular = fs::is_regular_file(m_path);
    // Some network file systems have no locks, and fail in another way.
    if (m_is_regular && flock(m_file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        throw bad_input(fmt::format("another batch is writing {}", m_path.string()),
                        "wait for it, or give --out another file");
    }
}

void BatchFile::take_earlier_lines(const json::array& lines) {
    std::multimap<std::string, std::size_t> indices;
    for (std::size_t index = 0; index < m_candidates.size(); ++index) {
        const ManifestEntry& entry = m_candidates[index].entry;
        indices.emplace(key_of_line(entry.task, entry.submission, entry.label), index);
    }
    for (const json::value& value : lines) {
        const Fields line(value, "a line");
        static_cast<void>(line.get<std::string>("verdict"));
        const json::value* label = line.raw("label");
        const auto [first, end] = indices.equal_range(
            key_of_line(line.text("task"), line.text("submission"), label != nullptr ? *label : json::value()));
        const auto same = std::find_if(first, end, [&](const auto& other) {
            return !m_results[other.second] && m_candidates[other.second].digest == line.text("job_sha256");
        });
        const CandidateResult result = result_in_line(line);
        if (first == end) {
            m_other_lines += text_of_line(value);
        } else if (same != end && !was_not_carried_out(result.verdict) && m_candidates[same->second].fault.empty()) {
            m_results[same->second] = result;
            m_lines[same->second] = text_of_line(value);
        } else {
            m_needs_cleaning = true;
        }
    }
}

void BatchFile::add(std::size_t candidate, const CandidateResult& result, const std::string& digest) {
    if (std::exchange(m_needs_cleaning, false)) {
        rewrite();
    }
    std::string line = text_of_line(line_for(m_candidates[candidate].entry, result, digest));
    write_all(m_file.get(), line, m_path.native());
    m_lines[candidate] = std::move(line);
    m_results[candidate] = result;
}

void BatchFile::sort() {
    if (m_is_regular && read_file(m_path, k_max_batch_file_bytes) != whole_text()) {
        rewrite();
    }
}

std::string BatchFile::whole_text() const {
    std::string text = m_other_lines;
    for (const std::string& line : m_lines) {
        text += line;
    }
    return text;
}

void BatchFile::rewrite() {
    const fs::perms permissions = fs::status(m_path).permissions();
    write_file(m_path, whole_text());
    std::error_code not_the_owner;
    fs::permissions(m_path, permissions, not_the_owner);
    open_and_lock();
}

}  // namespace kernelpad
