#include "common/trace/json_events.hpp"

#include <algorithm>
#include <vector>

#include <boost/json/basic_parser_impl.hpp>
#include <fmt/format.h>

#include "common/json/json.hpp"
#include "common/text/text.hpp"

namespace kernelpad::tracing {
namespace {

using ParseCode = boost::system::error_code;

// This handler for Boost.JSON's parser splits the two outer levels of an event into members and copies what lies
// deeper. What runs for every token or event is flattened, here and in the files that take the events on: g++ otherwise
// uses up its allowance for inlining, and calls a function to append one character or compare with a literal.
class EventSplitter {
public:
    // NOLINTBEGIN(*-naming): the parser's names
    static constexpr std::size_t max_array_size = SIZE_MAX;
    static constexpr std::size_t max_object_size = SIZE_MAX;
    static constexpr std::size_t max_string_size = SIZE_MAX;
    static constexpr std::size_t max_key_size = SIZE_MAX;
    // NOLINTEND(*-naming)

    explicit EventSplitter(JsonEventSink& sink) : m_sink(sink) {}

    bool on_document_begin(ParseCode&) { return true; }
    bool on_document_end(ParseCode& code) { return m_has_events || stop(code, "there is no array traceEvents"); }
    bool on_array_begin(ParseCode& code) { return open('[', code); }
    bool on_array_end(std::size_t, ParseCode& code) { return close(']', code); }
    bool on_object_begin(ParseCode& code) { return open('{', code); }
    bool on_object_end(std::size_t, ParseCode& code) { return close('}', code); }
    bool on_key_part(json::string_view part, std::size_t, ParseCode&) { return keep_part(part); }
    bool on_string_part(json::string_view part, std::size_t, ParseCode&) { return keep_part(part); }
    bool on_number_part(json::string_view part, ParseCode&) { return keep_part(part); }
    bool on_int64(std::int64_t, json::string_view text, ParseCode& code) { return literal(whole(text), code); }
    bool on_uint64(std::uint64_t, json::string_view text, ParseCode& code) { return literal(whole(text), code); }
    bool on_double(double, json::string_view text, ParseCode& code) { return literal(whole(text), code); }
    bool on_bool(bool value, ParseCode& code) { return literal(value ? "true" : "false", code); }
    bool on_null(ParseCode& code) { return literal("null", code); }
    bool on_comment_part(json::string_view, ParseCode&) { return true; }
    bool on_comment(json::string_view, ParseCode&) { return true; }

    [[gnu::flatten]] bool on_key(json::string_view last_part, std::size_t, ParseCode&) {
        if (m_copy_depth > 0) {
            separate();
            append_json_string(m_text, whole(last_part));
            m_text += ':';
        } else {
            m_key_begin = m_text.size();
            m_text += whole(last_part);
            m_value_begin = m_text.size();
        }
        m_parts.clear();
        return true;
    }

    [[gnu::flatten]] bool on_string(json::string_view last_part, std::size_t, ParseCode& code) {
        const bool stays_plain = m_copy_depth == 0 && m_level == Level::event;
        if (stays_plain) {
            m_text += whole(last_part);
        } else {
            separate();
            append_json_string(m_text, whole(last_part));
        }
        return end_value(stays_plain, code);
    }

    // This runs between chunks, so that no value grows by more than a chunk beyond the limit.
    [[nodiscard]] bool keep_within_limit(ParseCode& code) {
        if (held_bytes() <= k_max_event_bytes) {
            return true;
        }
        m_skips_property = true;
        m_text.clear();
        m_parts.clear();
        m_key_begin = m_value_begin = 0;
        return m_level == Level::top || stop_too_large(code);
    }

    [[nodiscard]] const std::string& problem() const { return m_problem; }

private:
    enum class Level { document, top, events, event, args };

    struct Span {
        std::size_t key_begin;
        std::size_t value_begin;
        std::size_t end;
        bool is_string;
        bool is_arg;
    };

    bool keep_part(std::string_view part) {
        m_parts += part;
        return true;
    }

    std::string_view whole(std::string_view last_part) { return m_parts.empty() ? last_part : m_parts += last_part; }
    [[nodiscard]] std::string_view key() const { return {&m_text[m_key_begin], m_value_begin - m_key_begin}; }
    [[nodiscard]] std::size_t held_bytes() const { return m_text.size() + m_parts.size() + 4 * m_spans.size(); }

    void separate() {
        if (m_copy_depth > 0 && !m_text.ends_with('[') && !m_text.ends_with('{') && !m_text.ends_with(':')) {
            m_text += ',';
        }
    }

    [[gnu::flatten]] bool literal(std::string_view text, ParseCode& code) {
        separate();
        m_text += text;
        return end_value(false, code);
    }

    bool open(char bracket, ParseCode& code) {
        const bool is_array = bracket == '[';
        if (m_copy_depth == 0) {
            if (is_array && (m_level == Level::document || (m_level == Level::top && key() == "traceEvents"))) {
                m_has_events = true;
                return enter(Level::events);
            }
            if (m_level == Level::document) {
                return enter(Level::top);
            }
            if (m_level == Level::events) {
                return is_array ? stop(code, "an event is not an object") : enter(Level::event);
            }
            if (!is_array && m_level == Level::event && key() == "args") {
                m_level = Level::args;
                return true;
            }
        }
        separate();
        m_text += bracket;
        m_copy_depth += 1;
        return true;
    }

    bool close(char bracket, ParseCode& code) {
        if (m_copy_depth > 0) {
            m_text += bracket;
            m_copy_depth -= 1;
            return end_value(false, code);
        }
        if (m_level == Level::args) {
            m_level = Level::event;
            return true;
        }
        return m_level == Level::event ? deliver_event(code) && enter(Level::events) : enter(Level::top);
    }

    bool enter(Level level) {
        m_level = level;
        m_text.clear();
        m_spans.clear();
        m_key_begin = m_value_begin = 0;
        m_skips_property = false;
        return true;
    }

    bool end_value(bool is_string, ParseCode& code) {
        m_parts.clear();
        if (m_copy_depth > 0) {
            return true;
        }
        if (m_level == Level::event || m_level == Level::args) {
            m_spans.emplace_back() = {m_key_begin, m_value_begin, m_text.size(), is_string, m_level == Level::args};
            return true;
        }
        if (m_level != Level::top) {
            return stop(code, "an event is not an object");
        }
        const auto deliver = [&] { m_sink.property(key(), std::string_view(m_text).substr(m_value_begin)); };
        return (m_skips_property || call_sink(deliver, code)) && enter(Level::top);
    }

    [[gnu::flatten]] bool deliver_event(ParseCode& code) {
        if (held_bytes() > k_max_event_bytes) {
            return stop_too_large(code);
        }
        m_members.clear();
        m_args.clear();
        for (const Span& span : m_spans) {
            (span.is_arg ? m_args : m_members).emplace_back() = {
                {&m_text[span.key_begin], span.value_begin - span.key_begin},
                {&m_text[span.value_begin], span.end - span.value_begin},
                span.is_string};
        }
        return call_sink([&] { m_sink.event(m_members, m_args); }, code);
    }

    // The parser tells its position only if it is stopped, not if an exception passes through it.
    bool call_sink(const auto& call, ParseCode& code) {
        try {
            call();
            return true;
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::bad_input) {
                throw;
            }
            return stop(code, error.what());
        }
    }

    bool stop_too_large(ParseCode& code) {
        return stop(code, "an event is larger than " + format_bytes(k_max_event_bytes));
    }

    bool stop(ParseCode& code, std::string problem) {
        m_problem = std::move(problem);
        code = json::error::syntax;
        return false;
    }

    JsonEventSink& m_sink;
    Level m_level = Level::document;
    // This counts the open brackets inside the value that is being copied.
    std::size_t m_copy_depth = 0;
    // This holds the keys and values of the current event or property, end to end.
    std::string m_text;
    std::size_t m_key_begin = 0;
    std::size_t m_value_begin = 0;
    std::vector<Span> m_spans;
    // This holds the start of a token that the end of a chunk or an escape has cut.
    std::string m_parts;
    std::vector<JsonMember> m_members;
    std::vector<JsonMember> m_args;
    bool m_has_events = false;
    bool m_skips_property = false;
    std::string m_problem;
};

struct TextPosition {
    std::uint64_t line = 1;
    std::uint64_t column = 1;
    std::uint64_t offset = 0;

    void advance(std::string_view text) {
        column += text.size();
        offset += text.size();
        for (std::size_t end = text.find('\n'); end != text.npos; end = text.find('\n', end + 1)) {
            line += 1;
            column = text.size() - end;
        }
    }
};

constexpr auto k_syntax_hint = "PyTorch writes invalid JSON if a record_function label or metadata holds a quote";

}  // namespace

void parse_json_events(const std::function<std::string_view()>& next_chunk, JsonEventSink& sink) {
    json::parse_options options;
    options.max_depth = k_max_event_depth;
    options.allow_invalid_utf8 = true;
    json::basic_parser<EventSplitter> parser(options, sink);

    TextPosition position;
    for (bool has_more = true; has_more;) {
        const std::string_view chunk = next_chunk();
        has_more = !chunk.empty();
        ParseCode code;
        std::size_t used =
            parser.done() ? 0 : parser.write_some(has_more, has_more ? chunk.data() : "", chunk.size(), code);
        if (!code && parser.handler().keep_within_limit(code)) {
            used = std::min(chunk.find_first_not_of(" \t\r\n", used), chunk.size());
            code = used < chunk.size() ? ParseCode(json::error::extra_data) : ParseCode();
        }
        position.advance(chunk.substr(0, used));
        if (code) {
            const std::string& problem = parser.handler().problem();
            throw bad_input(
                fmt::format("line {}, column {} (byte {}): {}", position.line, position.column, position.offset,
                            problem.empty() ? "invalid JSON (" + code.message() + ")" : problem),
                problem.empty() && code == json::error::syntax ? k_syntax_hint : "");
        }
    }
}

}  // namespace kernelpad::tracing
