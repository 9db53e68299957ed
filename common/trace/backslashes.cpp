#include "common/trace/backslashes.hpp"

#include <algorithm>
#include <utility>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "common/trace/json_events.hpp"

namespace kernelpad::tracing {
namespace {

// Describes the rest of a string, from its first backslash on.
struct StringRest {
    // The size reaches to the closing quote. If there is none, it stops short of any escape that is cut in two.
    std::size_t size = 0;
    bool is_closed = false;
    bool is_unescaped = false;
};

// `after` follows a backslash.
bool is_json_escape(std::string_view after) {
    return after.starts_with('u') ? after.size() >= 5 && hex_decode(after.substr(1, 4)).has_value()
                                  : contains(R"("\/bfnrt)", after.substr(0, 1));
}

// Every backslash of \nn\functional.py(9) happens to begin an escape.
bool is_python_path(std::string_view rest) {
    const std::string_view path = rest.substr(0, rest.find_first_of(" (;:/"));
    return path.ends_with(".py") && rest.substr(path.size()).starts_with('(') && !contains(path, R"(\\)") &&
           contains("bfnrt", path.substr(1, 1));
}

StringRest scan_string(std::string_view text, bool is_last) {
    constexpr std::size_t longest_escape = 6;
    StringRest rest;
    while ((rest.size = std::min(text.find_first_of("\\\"", rest.size), text.size())) < text.size()) {
        if (text[rest.size] == '"') {
            rest.is_closed = true;
            rest.is_unescaped = rest.is_unescaped || is_python_path(text.substr(0, rest.size));
            break;
        }
        if (!is_last && text.size() - rest.size < longest_escape) {
            break;
        }
        const std::string_view after = text.substr(rest.size + 1);
        rest.is_unescaped = rest.is_unescaped || !is_json_escape(after);
        // A writer that escapes nothing means a quote to end the string, even after a backslash.
        rest.size += rest.is_unescaped ? 1 : 2;
    }
    return rest;
}

}  // namespace

std::string_view BackslashMender::next() {
    while (true) {
        std::string_view text = m_input.next();
        const bool is_last = text.empty();
        if (!m_held.empty()) {
            m_joined = std::exchange(m_held, {});
            text = m_joined.append(text);
        }
        text = mend(text, is_last);
        if (!text.empty() || is_last) {
            return text;
        }
    }
}

std::string_view BackslashMender::mend(std::string_view text, bool is_last) {
    m_mended.clear();
    std::size_t copied = 0;
    for (std::size_t start = text.find('\\'); start != text.npos;) {
        const StringRest rest = scan_string(text.substr(start), is_last);
        if (!rest.is_closed) {
            // A string beyond the limit is skipped or refused in any case.
            const std::size_t passed = is_last ? text.size() : start + (rest.size > k_max_event_bytes ? rest.size : 0);
            m_held = text.substr(passed);
            text = text.substr(0, passed);
            break;
        }
        if (rest.is_unescaped) {
            m_mended.append(text, copied, start - copied) += replace_all(text.substr(start, rest.size), "\\", R"(\\)");
            copied = start + rest.size;
            m_mended_strings += 1;
        }
        start = text.find('\\', start + rest.size);
    }
    return copied == 0 ? text : m_mended.append(text, copied);
}

}  // namespace kernelpad::tracing
