#include "runner/profile/capture.hpp"

#include <algorithm>
#include <cctype>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_profile_warnings = 24;
constexpr std::size_t k_max_entries_listed = 100'000;

bool is_plain_name(std::string_view name) {
    return name.size() <= 100 && std::ranges::all_of(name, [](char c) {
               return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-' || c == '.';
           });
}

std::string read_block(const Descriptor& file) {
    std::string block(64 * k_kib, '\0');
    block.resize(std::max<ssize_t>(file ? ::read(file.get(), block.data(), block.size()) : 0, 0));
    return block;
}

}  // namespace

void ProfileOutput::warn(std::string_view problem, std::string_view cure) {
    std::string line = printable_line(problem, 400);
    if (!cure.empty()) {
        line.append("; ").append(cure);
    }
    if (warnings.size() < k_max_profile_warnings && std::ranges::find(warnings, line) == warnings.end()) {
        warnings.push_back(std::move(line));
    }
}

Capture::Capture(fs::path folder, ProfileOutput& output)
    : m_folder(std::move(folder)),
      m_output(output),
      m_allowance{k_max_capture_read_bytes, std::chrono::steady_clock::now() + k_capture_read_time} {
    // The sandbox may have taken the folder's permissions away.
    std::error_code unreadable;
    fs::permissions(m_folder, fs::perms::owner_all, unreadable);
    std::size_t listed = 0;
    for (fs::directory_iterator entry(m_folder, unreadable); entry != fs::directory_iterator();
         entry.increment(unreadable)) {
        if (m_names.size() == k_max_capture_files || ++listed > k_max_entries_listed) {
            m_output.warn(
                fmt::format("the capture has more than {} files, and the rest were ignored", k_max_capture_files));
            break;
        }
        const std::string name = entry->path().filename();
        if (fs::is_regular_file(entry->symlink_status(unreadable)) && is_plain_name(name)) {
            m_names.push_back(name);
        }
    }
    std::ranges::sort(m_names);
}

std::vector<std::string> Capture::names(std::string_view prefix, std::string_view suffix) const {
    std::vector<std::string> found = m_names;
    std::erase_if(found, [&](const std::string& name) { return !name.starts_with(prefix) || !name.ends_with(suffix); });
    return found;
}

Descriptor Capture::open_file(const std::string& name) const {
    if (!std::ranges::binary_search(m_names, name)) {
        return {};
    }
    return Descriptor(::open((m_folder / name).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

std::string Capture::head(const std::string& name) const {
    return read_block(open_file(name));
}

bool Capture::read(const std::string& name, const tracing::ReadOptions& options) {
    if (!open_file(name)) {
        return false;
    }
    try {
        tracing::read_into(m_output.trace, m_folder / name, options, m_allowance);
        return true;
    } catch (const tracing::NoTimeline&) {
        // Each profiler says in its own words that it recorded nothing.
        return true;
    } catch (const Error& error) {
        m_output.warn(fmt::format("the trace has {} only up to this fault: {}", name, error.what()), error.hint());
        return false;
    }
}

void Capture::keep(const std::vector<std::string>& names, std::string_view magic, const std::string& kept_name) {
    std::optional<AtomicFile> kept;
    for (const std::string& name : names) {
        const Descriptor file = open_file(name);
        std::string block = read_block(file);
        if (block.empty() || !(block.starts_with(magic) || trim(block).starts_with(magic))) {
            continue;
        }
        const std::uint64_t size = fs::file_size(m_folder / name);
        if (size > k_max_kept_bytes - m_output.kept_bytes) {
            m_output.warn(fmt::format("{} ({}) was left out: a run keeps {} of profiler files", name,
                                      format_bytes(size), format_bytes(k_max_kept_bytes)),
                          "profile a smaller benchmark");
            continue;
        }
        m_output.kept_bytes += size;
        if (!kept) {
            kept.emplace(m_output.folder / kept_name);
        }
        for (std::uint64_t copied = 0; !block.empty() && copied < size; block = read_block(file)) {
            kept->write(block);
            copied += block.size();
        }
    }
    if (kept) {
        kept->commit();
    }
}

}  // namespace kernelpad
