#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/files.hpp"

// The one place that undoes what editors and shells do to text. It takes UTF-8, or what a byte order mark names, and
// lines that end in LF, CRLF or CR. It gives UTF-8 with LF and no mark.
namespace kernelpad {

// For a stream. UTF-8 is passed on unchecked.
class TextDecoder {
public:
    // The first piece must hold all of the mark, and an empty piece ends the stream. The answer lasts until the next
    // call, and is `piece` itself where there is nothing to change. Throws bad input.
    [[nodiscard]] std::string_view decode(std::string_view piece);

private:
    void read_mark(std::string_view& start);
    void convert(std::string_view piece);

    bool m_has_begun = false;
    const char* m_encoding = nullptr;
    // An iconv_t; null for UTF-8.
    std::shared_ptr<void> m_converter;
    // What the end of the last piece cut in two: a character, a CRLF.
    std::string m_unconverted;
    bool m_is_after_cr = false;
    std::string m_text;
};

// Throws bad input that gives `name` and the line of the first byte that is not text. No encoding is guessed.
[[nodiscard]] std::string decode_text(std::string_view bytes, std::string_view name);

// `limit` is for the file as it is stored.
[[nodiscard]] std::string read_text_file(const fs::path& path, std::uint64_t limit);

// From 1.
[[nodiscard]] std::size_t line_at(std::string_view text, std::size_t offset);

}  // namespace kernelpad
