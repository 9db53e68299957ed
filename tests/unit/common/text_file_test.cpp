#include "common/base/text_file.hpp"

#include <doctest/doctest.h>

#include "tests/unit/support.hpp"

using namespace kernelpad;
using namespace std::string_literals;

TEST_CASE("text decodes the same wherever a piece ends") {
    for (const std::string& bytes : {
             "\xEF\xBB\xBFx\r\n\xF0\x9F\x98\x80\r\r\ny"s,
             "\xFF\xFEx\0\r\0\n\0\x3D\xD8\0\xDE\r\0\r\0\n\0y\0"s,
             "\xFE\xFF\0x\0\r\0\n\xD8\x3D\xDE\0\0\r\0\r\0\n\0y"s,
             "\xFF\xFE\0\0x\0\0\0\n\0\0\0\0\xF6\x01\0\r\0\0\0\r\0\0\0y\0\0\0"s,
         }) {
        for (std::size_t cut = 4; cut < bytes.size(); ++cut) {
            CAPTURE(cut);
            TextDecoder decoder;
            std::string text(decoder.decode(std::string_view(bytes).substr(0, cut)));
            text += decoder.decode(std::string_view(bytes).substr(cut));
            text += decoder.decode({});
            CHECK(text == "x\n😀\n\ny");
        }
    }
}

TEST_CASE("what is not text is refused with its line") {
    CHECK_ERROR(decode_text("a\r\ncaf\xE9", "it"), "it:2: not UTF-8 text (byte 0xe9)");
    CHECK_ERROR(decode_text("abcd\n\n\0"s, "it"), "it:3: not UTF-8 text (byte 0x00)");
    CHECK_ERROR(decode_text("a\0b\0"s, "unmarked"), "unmarked:1: not UTF-8 text (byte 0x00)");
    // Half a unit, and each half of a surrogate pair alone.
    for (const std::string& ending : {"x"s, "\x3D\xD8"s, "\x3D\xD8x\0"s, "\0\xDE"s}) {
        CHECK_ERROR(decode_text("\xFF\xFE\n\0"s + ending, "it"), "it: not UTF-16 text");
    }
    CHECK(decode_text("\xFF\xFE", "it").empty());
}
