#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/files.hpp"

// The one place that undoes what editors, shells and spreadsheets do to text. It takes UTF-8, UTF-16 and UTF-32, with
// or without a byte order mark, and lines that end in LF, CRLF or CR. It gives UTF-8 with LF and no mark.
namespace kernelpad {

// For a stream. What cannot be decoded comes out as bytes that are not valid UTF-8.
class TextDecoder {
public:
    // The first piece tells the encoding, so it must hold the first four bytes. An empty piece ends the stream.
    // The answer lasts until the next call, and is `piece` itself where there is nothing to change.
    [[nodiscard]] std::string_view decode(std::string_view piece);

    // "UTF-8", "UTF-16" or "UTF-32"
    [[nodiscard]] std::string encoding_name() const;

private:
    void detect_encoding(std::string_view& start);
    void append_wide(std::string_view piece);
    void append_unit(char32_t unit);
    void unify_line_breaks();

    bool m_has_begun = false;
    std::size_t m_unit_bytes = 1;
    bool m_is_big_endian = false;
    // What the end of the last piece cut in two: a unit, a surrogate pair, a CRLF.
    char32_t m_unit = 0;
    std::size_t m_unit_filled = 0;
    std::optional<char32_t> m_high_surrogate;
    bool m_is_after_cr = false;
    std::string m_text;
};

// Throws an error that gives `name` and the line of the first byte that is not text. No code page is guessed.
[[nodiscard]] std::string decode_text(std::string_view bytes, std::string_view name,
                                      ErrorKind kind = ErrorKind::bad_input);

// `limit` is for the file as it is stored.
[[nodiscard]] std::string read_text_file(const fs::path& path, std::uint64_t limit);

// From 1.
[[nodiscard]] std::size_t line_at(std::string_view text, std::size_t offset);

}  // namespace kernelpad
