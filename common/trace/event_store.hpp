#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "common/limits.hpp"
#include "common/trace/event.hpp"

namespace kernelpad::tracing {

inline constexpr std::uint64_t k_default_sort_bytes = 48 * k_mib;

// Sorts any number of events in bounded memory: by track, then by start, the longer first, then as they came.
// What exceeds `memory_bytes` goes in sorted runs to a nameless file in `scratch_folder`.
class EventStore {
public:
    explicit EventStore(fs::path scratch_folder, std::uint64_t memory_bytes = k_default_sort_bytes);

    void add(const Event& event);

    // Roughly that of their text.
    [[nodiscard]] std::uint64_t size_bytes() const { return spilled_bytes() + m_records.size(); }

    // May be called again. An event lives until `visit` returns.
    void for_each(const std::function<void(const Event&)>& visit);

private:
    struct Entry {
        std::int64_t start_ns;
        std::int64_t duration_ns;
        TrackId track;
        std::uint32_t offset;
    };

    [[nodiscard]] std::uint64_t spilled_bytes() const { return m_run_ends.empty() ? 0 : m_run_ends.back(); }
    void sort();
    void spill();
    void merge_runs(const std::function<void(const Event&)>& visit) const;

    fs::path m_scratch_folder;
    std::uint64_t m_memory_bytes;
    std::string m_records;
    std::vector<Entry> m_entries;
    Descriptor m_file;
    std::vector<std::uint64_t> m_run_ends;
};

}  // namespace kernelpad::tracing
