#include "common/trace/tracks.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"

namespace kernelpad::tracing {
namespace {

std::uint32_t find_or_add(auto& index, auto& items, std::uint32_t parent, std::string_view key, auto make) {
    std::pair full_key(parent, std::string(key));
    if (const auto found = index.find(full_key); found != index.end()) {
        return found->second;
    }
    if (items.size() == k_max_tracks) {
        throw bad_input(fmt::format("more than {} processes or threads", k_max_tracks));
    }
    items.push_back(make());
    return index[std::move(full_key)] = static_cast<std::uint32_t>(items.size() - 1);
}

}  // namespace

void widen(std::optional<TimeRange>& range, TimeRange more) {
    range = range ? TimeRange{std::min(range->start_ns, more.start_ns), std::max(range->end_ns, more.end_ns)} : more;
}

SourceId Tracks::source_id(const std::string& key) {
    return find_or_add(m_source_ids, m_sources, 0, key, [] { return Source{}; });
}

ProcessId Tracks::process_id(SourceId source, std::string_view key) {
    key = key.substr(0, k_max_track_name_length);
    return find_or_add(m_process_ids, m_processes, source, key, [&] { return Process{source, std::string(key)}; });
}

TrackId Tracks::track_id(SourceId source, std::string_view process_key, std::string_view key) {
    const ProcessId process = process_id(source, process_key);
    key = key.substr(0, k_max_track_name_length);
    return find_or_add(m_track_ids, m_tracks, process, key, [&] { return Track{process, std::string(key)}; });
}

Alignment Tracks::align() const {
    const auto clock_of = [&](std::size_t i) {
        return std::pair(m_sources[i].clock, m_sources[i].clock == Clock::unknown ? i : 0);
    };
    std::map<std::pair<Clock, std::size_t>, std::int64_t> beginnings;
    for (std::size_t i = 0; i < m_sources.size(); ++i) {
        if (const std::optional<std::int64_t> first = m_sources[i].first_event_ns) {
            const std::int64_t time = *first + m_sources[i].offset_ns;
            std::int64_t& beginning = beginnings.try_emplace(clock_of(i), time).first->second;
            beginning = std::min(beginning, time);
        }
    }

    Alignment alignment{.is_guessed = beginnings.size() > 1};
    if (const auto epoch = beginnings.find({Clock::unix_epoch, 0}); epoch != beginnings.end()) {
        alignment.origin_ns = epoch->second;
    }
    for (std::size_t i = 0; i < m_sources.size(); ++i) {
        alignment.shifts_ns.push_back(m_sources[i].offset_ns - beginnings[clock_of(i)]);
    }
    for (const auto kind : {&Source::marked, &Source::work}) {
        for (std::size_t i = 0; i < m_sources.size(); ++i) {
            if (const std::optional<TimeRange>& range = m_sources[i].*kind) {
                const std::int64_t shift = alignment.shifts_ns[i];
                widen(alignment.focus, {range->start_ns + shift, range->end_ns + shift});
            }
        }
        if (alignment.focus) {
            break;
        }
    }
    return alignment;
}

}  // namespace kernelpad::tracing
