#pragma once

#include <deque>
#include <optional>
#include <string>

#include "common/trace/csv.hpp"
#include "common/trace/readers.hpp"

// The readers behind read_into(), one source file each. Those of CSV start with the header found.
namespace kernelpad::tracing {

void read_chrome_json(Input& input, Trace& trace, SourceId source);
void read_rocprof_csv(CsvReader& csv, Trace& trace, SourceId source);
void read_ncu_csv(CsvReader& csv, Trace& trace, SourceId source);
void read_cupti_csv(CsvReader& csv, Trace& trace, SourceId source);

// Sets the event's start and duration from two columns of nanoseconds.
void read_span(const CsvReader& csv, CsvReader::Column start, CsvReader::Column end, Event& event);

// For Event::link; 0 if the correlation is absent or 0.
[[nodiscard]] std::uint64_t launch_link(SourceId source, JsonText correlation);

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
