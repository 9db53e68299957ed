#pragma once

#include <deque>
#include <optional>
#include <string>

#include "common/trace/csv.hpp"
#include "common/trace/readers.hpp"

// These are the readers behind read_into(), each in a source file of its own. A reader of a table expects that its
// header has been read.
namespace kernelpad::tracing {

// Returns how many strings had unescaped backslashes.
[[nodiscard]] std::uint64_t read_chrome_json(Input& input, Trace& trace, SourceId source);
void read_rocprof_rows(RowReader& rows, Trace& trace, SourceId source, const fs::path& file);
void read_ncu_csv(CsvReader& csv, Trace& trace, SourceId source, const fs::path& file);
void read_cupti_rows(RowReader& rows, Trace& trace, SourceId source);

// Finds or adds the source of that key. With an offset, its clock is Unix time.
SourceId add_source(Trace& trace, const std::string& key, const ReadOptions& options, Clock clock,
                    std::optional<std::int64_t> epoch_offset_ns);

// Sets the event's start and duration from two columns of nanoseconds.
void read_span(const RowReader& rows, RowReader::Column start, RowReader::Column end, Event& event);

// Makes a value for Event::link, which is 0 if the correlation is absent or 0. `process` tells apart the processes of
// one source.
[[nodiscard]] std::uint64_t launch_link(SourceId source, JsonText correlation, std::string_view process = {});

// AMD's profilers count a grid in work-items, and a trace counts it in blocks.
[[nodiscard]] std::optional<std::int64_t> blocks_in_grid(std::optional<std::int64_t> work_items,
                                                         std::optional<std::int64_t> block);

// Owns the text that a reader makes up for the args of one event.
class ArgTexts {
public:
    void clear() { m_used = 0; }

    [[nodiscard]] JsonText keep(std::string text);
    [[nodiscard]] JsonText integer(std::optional<std::int64_t> value);
    [[nodiscard]] JsonText triple(std::optional<std::int64_t> x, std::optional<std::int64_t> y,
                                  std::optional<std::int64_t> z);

private:
    std::deque<std::string> m_texts;
    std::size_t m_used = 0;
};

}  // namespace kernelpad::tracing
