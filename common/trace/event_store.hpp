#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/limits.hpp"
#include "common/trace/event.hpp"

namespace kernelpad::tracing {

inline constexpr std::uint64_t k_default_sort_bytes = 32 * k_mib;

// Sorts any number of events in bounded memory: by track, then by start, the longer first, then as they came.
// Each batch of `memory_bytes` goes as a sorted run to a nameless file in `scratch_folder`, while the next one fills.
class EventStore {
public:
    explicit EventStore(fs::path scratch_folder, std::uint64_t memory_bytes = k_default_sort_bytes);

    void add(const Event& event);

    // Returns roughly the size that the events have as text.
    [[nodiscard]] std::uint64_t size_bytes() const { return m_size_bytes; }

    // This may be called more than once. An event lives until `visit` returns.
    void for_each(const std::function<void(const Event&)>& visit);

private:
    struct Entry {
        std::int64_t start_ns;
        std::int64_t duration_ns;
        TrackId track;
        std::uint32_t offset;
    };

    struct Batch {
        std::string records;
        std::vector<Entry> entries;

        void sort();
    };

    void start_run();
    void write_run();
    void await_run();
    void merge_runs(const std::function<void(const Event&)>& visit) const;

    fs::path m_scratch_folder;
    std::uint64_t m_memory_bytes;
    std::uint64_t m_size_bytes = 0;
    Batch m_filling;
    // These three belong to the second thread while it runs.
    Batch m_leaving;
    Descriptor m_file;
    std::vector<std::uint64_t> m_run_ends;
    std::future<void> m_writing;
};

}  // namespace kernelpad::tracing
