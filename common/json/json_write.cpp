#include <cmath>
#include <iterator>
#include <utility>

#include <fmt/core.h>

#include "common/json/json.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

void append_utf16_escape(std::string& out, char32_t code_point) {
    if (code_point >= 0x10000) {
        append_utf16_escape(out, 0xD800 + ((code_point - 0x10000) >> 10));
        code_point = 0xDC00 + (code_point & 0x3FF);
    }
    fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<unsigned>(code_point));
}

bool needs_no_escape(char byte) {
    return byte >= ' ' && byte < 0x7F && byte != '"' && byte != '\\';
}

void append_quoted(std::string& out, std::string_view text, JsonStyle style) {
    out += '"';
    while (true) {
        std::size_t plain = 0;
        while (plain < text.size() && needs_no_escape(text[plain])) {
            ++plain;
        }
        out += text.substr(0, plain);
        text.remove_prefix(plain);
        if (text.empty()) {
            break;
        }

        const char32_t code_point = take_code_point(text).value_or(k_replacement_character);
        if (const std::size_t i = std::u32string_view(U"\"\\\n\r\t").find(code_point); i != std::string::npos) {
            out += '\\';
            out += "\"\\nrt"[i];
        } else if (code_point < 0xA0 || style == JsonStyle::python) {
            // DEL and the C1 controls are legal, but JSON is often printed to a terminal.
            append_utf16_escape(out, code_point);
        } else {
            append_utf8(out, code_point);
        }
    }
    out += '"';
}

class JsonWriter {
public:
    explicit JsonWriter(JsonStyle style) : m_style(style) {}

    std::string take() { return std::move(m_out); }

    void write(const json::value& value) {
        switch (value.kind()) {
        case json::kind::null:
            m_out += "null";
            break;
        case json::kind::bool_:
            m_out += value.get_bool() ? "true" : "false";
            break;
        case json::kind::int64:
            m_out += std::to_string(value.get_int64());
            break;
        case json::kind::uint64:
            m_out += std::to_string(value.get_uint64());
            break;
        case json::kind::double_:
            write_double(value.get_double());
            break;
        case json::kind::string:
            append_quoted(m_out, value.get_string(), m_style);
            break;
        case json::kind::array:
            write_items('[', value.get_array(), ']');
            break;
        case json::kind::object:
            write_items('{', value.get_object(), '}');
            break;
        }
    }

private:
    void write(const json::key_value_pair& member) {
        append_quoted(m_out, member.key(), m_style);
        m_out += m_style == JsonStyle::pretty ? ": " : ":";
        write(member.value());
    }

    void write_double(double number) {
        if (std::isfinite(number)) {
            const std::string text = fmt::format("{}", number);
            // Without a point it would come back as an integer.
            m_out += text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
        } else if (m_style == JsonStyle::python) {
            m_out += std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
        } else {
            m_out += "null";
        }
    }

    template <typename Items>
    void write_items(char open, const Items& items, char close) {
        m_out += open;
        ++m_depth;
        const char* separator = "";
        for (const auto& item : items) {
            m_out += std::exchange(separator, ",");
            break_line();
            write(item);
        }
        --m_depth;
        if (!items.empty()) {
            break_line();
        }
        m_out += close;
    }

    void break_line() {
        if (m_style == JsonStyle::pretty) {
            m_out.append("\n").append(2 * m_depth, ' ');
        }
    }

    JsonStyle m_style;
    std::size_t m_depth = 0;
    std::string m_out;
};

}  // namespace

std::string write_json(const json::value& value, JsonStyle style) {
    JsonWriter writer(style);
    writer.write(value);
    return writer.take();
}

void append_json_string(std::string& out, std::string_view text) {
    append_quoted(out, text, JsonStyle::compact);
}

}  // namespace kernelpad
