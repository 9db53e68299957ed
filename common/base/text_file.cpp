#include "common/base/text_file.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include <fmt/core.h>
#include <iconv.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {

std::string_view TextDecoder::decode(std::string_view piece) {
    if (!std::exchange(m_has_begun, true)) {
        read_mark(piece);
    }
    if (m_converter) {
        convert(piece);
    } else if (m_is_after_cr || contains(piece, "\r")) {
        m_text = piece;
    } else {
        return piece;
    }

    std::size_t size = 0;
    for (const char byte : m_text) {
        if (!std::exchange(m_is_after_cr, byte == '\r') || byte != '\n') {
            m_text[size++] = byte == '\r' ? '\n' : byte;
        }
    }
    m_text.resize(size);
    return m_text;
}

void TextDecoder::read_mark(std::string_view& start) {
    using namespace std::string_view_literals;
    if (start.starts_with("\xEF\xBB\xBF")) {
        start.remove_prefix(3);
        return;
    }
    // UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
    if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) {
        m_encoding = "UTF-32";
    } else if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
        m_encoding = "UTF-16";
    } else {
        return;
    }
    iconv_t converter = iconv_open("UTF-8", m_encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
        throw os_failure(fmt::format("convert from {}", m_encoding), ErrorKind::bad_input);
    }
    m_converter.reset(converter, iconv_close);
}

void TextDecoder::convert(std::string_view piece) {
    m_unconverted += piece;
    m_text.resize(2 * m_unconverted.size());
    char* in = m_unconverted.data();
    char* out = m_text.data();
    std::size_t in_left = m_unconverted.size();
    std::size_t out_left = m_text.size();
    const bool stopped = iconv(m_converter.get(), &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1);
    if (stopped && (errno != EINVAL || piece.empty())) {
        throw bad_input(fmt::format("not {} text: a character is damaged or cut short", m_encoding));
    }
    m_unconverted.erase(0, m_unconverted.size() - in_left);
    m_text.resize(m_text.size() - out_left);
}

std::string decode_text(std::string_view bytes, std::string_view name) {
    std::string text;
    try {
        TextDecoder decoder;
        text = decoder.decode(bytes);
        text += decoder.decode({});
    } catch (const Error& error) {
        throw error.within(name);
    }
    const std::size_t fault = std::min(find_invalid_utf8(text).value_or(text.size()), text.find('\0'));
    if (fault < text.size()) {
        throw bad_input(fmt::format("{}:{}: not UTF-8 text (byte 0x{:02x})", name, line_at(text, fault),
                                    static_cast<unsigned char>(text[fault])),
                        text[fault] == '\0' ? "save the file as UTF-8; UTF-16 is read only with a byte order mark"
                                            : "save the file as UTF-8");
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
