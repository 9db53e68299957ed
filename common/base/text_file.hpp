#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/files.hpp"

// All text that users save is decoded here. The input is UTF-8, or the encoding that a byte order mark names, with
// lines that end in LF, CRLF or CR. The output is UTF-8 with LF and no byte order mark.
namespace kernelpad {

// Decodes a stream piece by piece. It does not validate UTF-8.
class TextDecoder {
public:
    // The first piece must hold the whole byte order mark, and an empty piece ends the stream. The result is valid
    // until the next call, and is `piece` itself if nothing had to change. Throws bad input.
    [[nodiscard]] std::string_view decode(std::string_view piece);

private:
    void read_mark(std::string_view& start);
    void convert(std::string_view piece);

    bool m_has_begun = false;
    const char* m_encoding = nullptr;
    // This is an iconv_t, or null for UTF-8.
    std::shared_ptr<void> m_converter;
    // A piece may end in the middle of a character, or between CR and LF.
    std::string m_unconverted;
    bool m_is_after_cr = false;
    std::string m_text;
};

// Throws bad input that gives `name` and the line of the first byte that is not text. No encoding is guessed.
[[nodiscard]] std::string decode_text(std::string_view bytes, std::string_view name);

// `limit` applies to the file's size before decoding.
[[nodiscard]] std::string read_text_file(const fs::path& path, std::uint64_t limit);

// Returns the number of the line that holds `offset`, counted from 1.
[[nodiscard]] std::size_t line_at(std::string_view text, std::size_t offset);

}  // namespace kernelpad
