#include "common/base/text_file.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

using namespace std::string_view_literals;

constexpr char k_undecodable = '\xFF';

struct TextEncoding {
    std::string_view mark;
    // Without a mark: where the zero bytes lie in text that begins with ASCII.
    std::string_view zeros;
    std::size_t unit_bytes;
    bool is_big_endian;
};

// UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
constexpr std::array<TextEncoding, 5> k_text_encodings{{
    {"\xFF\xFE\0\0"sv, "x000", 4, false},
    {"\0\0\xFE\xFF"sv, "000x", 4, true},
    {"\xFF\xFE", "x0x0", 2, false},
    {"\xFE\xFF", "0x0x", 2, true},
    {"\xEF\xBB\xBF", "xxxx", 1, false},
}};

}  // namespace

std::string_view TextDecoder::decode(std::string_view piece) {
    const bool is_end = piece.empty();
    if (!std::exchange(m_has_begun, true)) {
        detect_encoding(piece);
    }
    if (m_unit_bytes == 1 && !m_is_after_cr && !contains(piece, "\r")) {
        return piece;
    }

    m_text.clear();
    if (m_unit_bytes == 1) {
        m_text = piece;
    } else if (!is_end) {
        append_wide(piece);
    } else if (m_unit_filled > 0 || m_high_surrogate) {
        m_text = k_undecodable;
        m_unit_filled = 0;
        m_high_surrogate.reset();
    }
    unify_line_breaks();
    return m_text;
}

std::string TextDecoder::encoding_name() const {
    return fmt::format("UTF-{}", 8 * m_unit_bytes);
}

void TextDecoder::detect_encoding(std::string_view& start) {
    std::string zeros(start.substr(0, 4));
    std::ranges::transform(zeros, zeros.begin(), [](char byte) { return byte == '\0' ? '0' : 'x'; });
    const auto* found =
        std::ranges::find_if(k_text_encodings, [&](const TextEncoding& one) { return start.starts_with(one.mark); });
    if (found != k_text_encodings.end()) {
        start.remove_prefix(found->mark.size());
    } else {
        found = std::ranges::find(k_text_encodings, zeros, &TextEncoding::zeros);
    }
    if (found != k_text_encodings.end()) {
        m_unit_bytes = found->unit_bytes;
        m_is_big_endian = found->is_big_endian;
    }
}

// By hand, since iconv loads its converters at run time and the runner must work where there are none.
void TextDecoder::append_wide(std::string_view piece) {
    for (const unsigned char byte : piece) {
        const std::size_t position = m_is_big_endian ? m_unit_bytes - 1 - m_unit_filled : m_unit_filled;
        m_unit |= char32_t{byte} << (8 * position);
        if (++m_unit_filled == m_unit_bytes) {
            m_unit_filled = 0;
            append_unit(std::exchange(m_unit, 0));
        }
    }
}

void TextDecoder::append_unit(char32_t unit) {
    const bool is_high = unit >= 0xD800 && unit < 0xDC00;
    const bool is_low = unit >= 0xDC00 && unit < 0xE000;
    if (const std::optional<char32_t> high = std::exchange(m_high_surrogate, std::nullopt)) {
        if (is_low) {
            append_utf8(m_text, 0x10000 + ((*high - 0xD800) << 10) + (unit - 0xDC00));
            return;
        }
        m_text += k_undecodable;
    }
    if (is_high) {
        m_high_surrogate = unit;
    } else if (is_low || unit > 0x10FFFF) {
        m_text += k_undecodable;
    } else {
        append_utf8(m_text, unit);
    }
}

void TextDecoder::unify_line_breaks() {
    std::size_t size = 0;
    for (const char byte : m_text) {
        if (!std::exchange(m_is_after_cr, byte == '\r') || byte != '\n') {
            m_text[size++] = byte == '\r' ? '\n' : byte;
        }
    }
    m_text.resize(size);
}

std::string decode_text(std::string_view bytes, std::string_view name, ErrorKind kind) {
    TextDecoder decoder;
    std::string text(decoder.decode(bytes));
    text += decoder.decode({});

    const std::size_t fault = std::min(find_invalid_utf8(text).value_or(text.size()), text.find('\0'));
    if (fault < text.size()) {
        const std::string encoding = decoder.encoding_name();
        const std::string cause = encoding == "UTF-8" || text[fault] == '\0'
                                      ? fmt::format("byte 0x{:02x}", static_cast<unsigned char>(text[fault]))
                                      : "a character is damaged or cut short";
        throw Error(kind, fmt::format("{}:{}: not {} text ({})", name, line_at(text, fault), encoding, cause),
                    "save the file as UTF-8");
    }
    return text;
}

std::string read_text_file(const fs::path& path, std::uint64_t limit) {
    return decode_text(read_file(path, limit), path.native());
}

std::size_t line_at(std::string_view text, std::size_t offset) {
    return std::ranges::count(text.substr(0, offset), '\n') + 1;
}

}  // namespace kernelpad
