#include "runner/eval/result_parser.hpp"

#include <algorithm>
#include <array>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

using namespace std::string_view_literals;

// kernelbot cuts the lines with Python's str.splitlines(), which ends a line at each of these.
constexpr std::array k_line_breaks{"\r\n"sv, "\n"sv,   "\r"sv,     "\v"sv,     "\f"sv,    "\x1c"sv,
                                   "\x1d"sv, "\x1e"sv, "\u0085"sv, "\u2028"sv, "\u2029"sv};

std::size_t line_break_at(std::string_view text) {
    const auto first = static_cast<unsigned char>(text.front());
    if (first >= ' ' && first < 0xC2) {
        return 0;
    }
    const auto* found =
        std::ranges::find_if(k_line_breaks, [&](std::string_view end) { return text.starts_with(end); });
    return found == k_line_breaks.end() ? 0 : found->size();
}

bool is_protocol_key(std::string_view key) {
    for (const std::string_view kind : {"test."sv, "benchmark."sv}) {
        if (key.starts_with(kind)) {
            const std::size_t dot = key.find_first_not_of("0123456789", kind.size());
            return dot != std::string_view::npos && dot > kind.size() && key[dot] == '.';
        }
    }
    return key == "check" || key == "test-count" || key == "benchmark-count";
}

std::size_t weight_in_json(char byte) {
    if (byte == '\n' || byte == '\t' || byte == '"' || byte == '\\') {
        return 1;
    }
    return static_cast<unsigned char>(byte) < ' ' ? 6 : 1;
}

}  // namespace

bool ResultParser::feed(std::string_view bytes) {
    if (m_full) {
        return false;
    }
    std::size_t fitting = 0;
    while (fitting < bytes.size() && (m_weight += weight_in_json(bytes[fitting])) <= k_max_result_pipe_bytes) {
        ++fitting;
    }
    const std::size_t complete = bytes.substr(0, fitting).rfind('\n') + 1;
    if (complete > 0) {
        take_text(m_partial.append(bytes.substr(0, complete)));
        m_partial.clear();
    }
    m_partial.append(bytes.substr(complete, fitting - complete));
    m_full = m_full || fitting < bytes.size();
    return !m_full;
}

ResultLines ResultParser::finish() {
    if (!m_full) {
        take_text(m_partial);
    }
    end_message();
    return std::move(m_lines);
}

void ResultParser::take_text(std::string_view bytes) {
    const std::string cleaned = clean_utf8(bytes);
    const std::string_view text = cleaned;
    std::size_t start = 0;
    for (std::size_t i = 0; i < text.size();) {
        const std::size_t break_size = line_break_at(text.substr(i));
        if (break_size > 0) {
            take_line(text.substr(start, i - start));
            start = i + break_size;
        }
        i += std::max<std::size_t>(break_size, 1);
    }
    if (start < text.size()) {
        take_line(text.substr(start));
    }
}

void ResultParser::take_line(std::string_view line) {
    const std::size_t colon = line.find(':');
    const std::string_view key = trim(line.substr(0, colon));
    const bool in_protocol = colon != std::string_view::npos && is_protocol_key(key);
    if (!m_message_key.empty() && !in_protocol) {
        m_message.append("\n").append(line);
        return;
    }
    end_message();
    const std::string_view value = colon == std::string_view::npos ? "" : line.substr(colon + 1);
    if (m_full || (key.empty() && trim(value).empty())) {
        return;
    }
    if (!m_lines.find(key)) {
        if (m_arrivals.size() == k_max_result_keys) {
            m_full = true;
            return;
        }
        m_arrivals.push_back({std::string(key), std::chrono::system_clock::now()});
    }
    m_lines.set(key, trim(value));
    if (in_protocol && (key.ends_with(".error") || key.ends_with(".message"))) {
        m_message_key = key;
        m_message = value;
    }
}

void ResultParser::end_message() {
    if (!m_message_key.empty()) {
        m_lines.set(m_message_key, trim(m_message));
        m_message_key.clear();
    }
}

}  // namespace kernelpad
