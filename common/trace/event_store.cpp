#include "common/trace/event_store.hpp"

#include <cstring>
#include <queue>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_run_buffer_bytes = 128 * k_kib;
// A length is stored in seven bits of each byte.
constexpr std::size_t k_max_length_bytes = 5;

// A record is this, then each text as its length and its bytes. Only the process that wrote it reads it.
struct RecordHead {
    std::int64_t start_ns;
    std::int64_t duration_ns;
    std::uint64_t link;
    std::uint32_t size;
    TrackId track;
    char phase;
    std::uint8_t detail_index;
};

RecordHead head_at(const char* record) {
    RecordHead head{};
    std::memcpy(&head, record, sizeof head);
    return head;
}

void for_each_text(auto& event, auto&& visit) {
    visit(event.name);
    visit(event.category);
    visit(event.other_args);
    visit(event.other_members);
    for_each_arg(event.detail, [&](auto& arg) { visit(arg.text); });
}

void append_record(std::string& out, const Event& event) {
    const std::size_t offset = out.size();
    std::size_t most = sizeof(RecordHead);
    for_each_text(event, [&](std::string_view text) { most += k_max_length_bytes + text.size(); });
    out.resize(offset + most);
    char* cursor = &out[offset + sizeof(RecordHead)];
    for_each_text(event, [&](std::string_view text) {
        std::size_t size = text.size();
        for (; size >= 0x80; size >>= 7) {
            *cursor++ = static_cast<char>(size | 0x80);
        }
        *cursor++ = static_cast<char>(size);
        cursor = std::copy(text.begin(), text.end(), cursor);
    });
    out.resize(cursor - out.data());
    const RecordHead head{.start_ns = event.start_ns,
                          .duration_ns = event.duration_ns,
                          .link = event.link,
                          .size = static_cast<std::uint32_t>(out.size() - offset),
                          .track = event.track,
                          .phase = event.phase,
                          .detail_index = static_cast<std::uint8_t>(event.detail.index())};
    std::memcpy(&out[offset], &head, sizeof head);
}

template <std::size_t... Index>
void emplace_detail(EventDetail& detail, std::size_t index, std::index_sequence<Index...> /*all*/) {
    ((index == Index ? static_cast<void>(detail.emplace<Index>()) : void()), ...);
}

[[gnu::flatten]] Event event_at(const char* record) {
    const RecordHead head = head_at(record);
    Event event{.phase = head.phase,
                .track = head.track,
                .start_ns = head.start_ns,
                .duration_ns = head.duration_ns,
                .link = head.link};
    emplace_detail(event.detail, head.detail_index, std::make_index_sequence<std::variant_size_v<EventDetail>>());
    const char* cursor = record + sizeof head;
    for_each_text(event, [&](std::string_view& text) {
        std::size_t size = 0;
        for (int shift = 0;; shift += 7) {
            const auto byte = static_cast<unsigned char>(*cursor++);
            size |= static_cast<std::size_t>(byte & 0x7F) << shift;
            if (byte < 0x80) {
                break;
            }
        }
        text = {cursor, size};
        cursor += size;
    });
    return event;
}

auto sort_key(const auto& item, std::size_t arrival) {
    return std::tuple(item.track, item.start_ns, -item.duration_ns, arrival);
}

Descriptor nameless_file(const fs::path& folder) {
    std::string path = (folder / "kernelpad-sort-XXXXXX").string();
    Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    if (!file) {
        throw os_failure("create a file in " + folder.string());
    }
    unlink(path.c_str());
    return file;
}

class RunReader {
public:
    RunReader(int file, std::uint64_t begin, std::uint64_t end) : m_file(file), m_offset(begin), m_end(end) {}

    [[nodiscard]] bool done() const { return m_position == m_buffer.size() && m_offset == m_end; }
    [[nodiscard]] RecordHead head() { return head_at(peek(sizeof(RecordHead))); }

    // The record is valid until the next call of any member function.
    [[nodiscard]] const char* take() {
        const std::size_t size = head().size;
        const char* record = peek(size);
        m_position += size;
        return record;
    }

private:
    const char* peek(std::size_t size) {
        if (m_buffer.size() - m_position < size) {
            m_buffer.erase(0, std::exchange(m_position, 0));
            const std::size_t kept = m_buffer.size();
            const std::size_t count = std::min<std::uint64_t>(std::max(size, k_run_buffer_bytes), m_end - m_offset);
            m_buffer.resize(kept + count);
            if (pread(m_file, &m_buffer[kept], count, static_cast<off_t>(m_offset)) != static_cast<ssize_t>(count)) {
                throw os_failure("read back the trace's events");
            }
            m_offset += count;
        }
        return &m_buffer[m_position];
    }

    int m_file;
    std::uint64_t m_offset;
    std::uint64_t m_end;
    std::string m_buffer;
    std::size_t m_position = 0;
};

}  // namespace

EventStore::EventStore(fs::path scratch_folder, std::uint64_t memory_bytes)
    : m_scratch_folder(std::move(scratch_folder)), m_memory_bytes(memory_bytes) {
    // Pages cost nothing until they are written, and growing by copies would double the peak.
    m_filling.records.reserve(m_memory_bytes + k_mib);
    m_leaving.records.reserve(m_memory_bytes + k_mib);
}

void EventStore::add(const Event& event) {
    auto& [records, entries] = m_filling;
    entries.push_back({event.start_ns, event.duration_ns, event.track, static_cast<std::uint32_t>(records.size())});
    append_record(records, event);
    m_size_bytes += records.size() - entries.back().offset;
    if (records.size() + entries.size() * sizeof(Entry) >= m_memory_bytes) {
        start_run();
    }
}

void EventStore::for_each(const std::function<void(const Event&)>& visit) {
    if (m_file) {
        start_run();
        await_run();
        merge_runs(visit);
        return;
    }
    m_filling.sort();
    for (const Entry& entry : m_filling.entries) {
        visit(event_at(&m_filling.records[entry.offset]));
    }
}

void EventStore::Batch::sort() {
    std::sort(entries.begin(), entries.end(),
              [](const Entry& a, const Entry& b) { return sort_key(a, a.offset) < sort_key(b, b.offset); });
}

void EventStore::start_run() {
    await_run();
    if (m_filling.entries.empty()) {
        return;
    }
    if (!m_file) {
        m_file = nameless_file(m_scratch_folder);
    }
    std::swap(m_filling, m_leaving);
    m_filling.records.clear();
    m_filling.entries.clear();
    m_writing = std::async(std::launch::async, [this] { write_run(); });
}

void EventStore::await_run() {
    if (m_writing.valid()) {
        m_writing.get();
    }
}

void EventStore::write_run() {
    // A new run overwrites whatever a failed one has left in the file.
    const std::uint64_t begin = m_run_ends.empty() ? 0 : m_run_ends.back();
    lseek(m_file.get(), static_cast<off_t>(begin), SEEK_SET);

    m_leaving.sort();
    const auto& [records, entries] = m_leaving;
    const std::string what = "the trace's events to " + m_scratch_folder.string();
    std::string buffer;
    for (const Entry& entry : entries) {
        buffer.append(records, entry.offset, head_at(&records[entry.offset]).size);
        if (buffer.size() >= k_mib || &entry == &entries.back()) {
            write_all(m_file.get(), buffer, what);
            buffer.clear();
        }
    }
    m_run_ends.push_back(begin + records.size());
}

void EventStore::merge_runs(const std::function<void(const Event&)>& visit) const {
    using Key = decltype(sort_key(RecordHead{}, 0));
    std::priority_queue<Key, std::vector<Key>, std::greater<>> heads;
    std::vector<RunReader> runs;
    for (std::size_t i = 0; i < m_run_ends.size(); ++i) {
        runs.emplace_back(m_file.get(), i == 0 ? 0 : m_run_ends[i - 1], m_run_ends[i]);
        heads.push(sort_key(runs.back().head(), i));
    }
    while (!heads.empty()) {
        const std::size_t next = std::get<3>(heads.top());
        heads.pop();
        // A profiler writes in rough order of time, so one run stays ahead for long.
        do {
            visit(event_at(runs[next].take()));
        } while (!runs[next].done() && (heads.empty() || sort_key(runs[next].head(), next) < heads.top()));
        if (!runs[next].done()) {
            heads.push(sort_key(runs[next].head(), next));
        }
    }
}

}  // namespace kernelpad::tracing
