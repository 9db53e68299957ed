#include "common/text/text.hpp"

#include <doctest/doctest.h>

#include "common/base/clock.hpp"
#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/text/table.hpp"
#include "common/text/utf8.hpp"
#include "tests/unit/support.hpp"

using namespace kernelpad;
using namespace std::string_literals;

TEST_CASE("output is cleaned of invalid UTF-8 and NUL") {
    CHECK(clean_utf8("aé😀\0b"s) == "aé😀�b");
    // Overlong, a surrogate, beyond U+10FFFF, cut short.
    for (const std::string bytes : {"\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
        CHECK(find_invalid_utf8("ok" + bytes) == 2);
        CHECK(count_code_points(clean_utf8(bytes)) == bytes.size());
    }
}

TEST_CASE("a stranger's text cannot steer a terminal") {
    CHECK(printable("a\x1b[2J\r\xC2\x9B\tb\n") == "a\\x1b[2J\\x0d\\x9b\tb\n");
    CHECK(printable_line("one\ntwo µµµ", 10) == "one two µ…");
    CHECK(printable_line("exactly", 7) == "exactly");
}

TEST_CASE("a stranger's text stays text in a table") {
    const Table table{{{"name"}, {"n", Table::Align::right}}, {{"µ|<b>\n", "10"}, {"http://x @y", "2"}}};

    CHECK(to_text(table) == "name          n\nµ|<b>        10\nhttp://x @y   2\n");
    CHECK(to_markdown(table) ==
          "| name | n |\n| --- | ---: |\n| µ\\|\\<b\\>  | 10 |\n| http:<!-- -->//x @<!-- -->y | 2 |\n");
}

TEST_CASE("times and sizes are shown in a fitting unit") {
    CHECK(format_nanoseconds(999.4) == "999 ns");
    CHECK(format_nanoseconds(999.6) == "1.00 µs");
    CHECK(format_nanoseconds(12'345'678) == "12.3 ms");
    CHECK(format_nanoseconds(125e9) == "125 s");
    CHECK(format_bytes(1023) == "1023 B");
    CHECK(format_bytes(1536) == "1.5 KiB");
}

TEST_CASE("a command is quoted for a shell") {
    const std::vector<std::string> argv{"nvcc", "-DX=a b", "it's", ""};
    CHECK(shell_join(argv) == R"(nvcc '-DX=a b' 'it'"'"'s' '')");
}

TEST_CASE("base64 is read in each alphabet that kernelbot's parts write") {
    CHECK(base64_encode("\xFB\xFF") == "+/8=");
    CHECK(base64url_encode("\xFB\xFF") == "-_8");
    for (const char* text : {"+/8=", "+*8=\n", "-_8"}) {
        CHECK(base64_decode(text) == "\xFB\xFF");
    }
    for (const char* text : {"A", "AA=A", "AA?A", "AAAA\x01"}) {
        CHECK_FALSE(base64_decode(text));
    }
    CHECK(base64_decode("") == "");
}

TEST_CASE("compressed data cannot unpack beyond its limit") {
    const std::string packed = zlib_compress(std::string(1 << 20, 'x'));

    CHECK(zlib_decompress(packed, 1 << 20).size() == 1 << 20);
    CHECK_ERROR(zlib_decompress(packed, 1 << 19), "limit of 512 KiB");
    CHECK_ERROR(zlib_decompress(packed.substr(0, packed.size() - 1), 1 << 20), "cut short");
}

TEST_CASE("a digest can be read while it is still growing") {
    Sha256 digest;
    digest.update("a");
    CHECK(digest.hex() == sha256_hex("a"));
    digest.update("bc");
    CHECK(digest.hex() == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_CASE("times are read in the forms that GitHub and kernelbot write") {
    for (const char* text : {"2026-01-20T07:59:00Z", "2026-01-20 07:59:00", "2026-01-19T23:59:00-08:00"}) {
        CHECK(format_time(parse_time(text).value()) == "2026-01-20T07:59:00Z");
    }
    CHECK(format_precise_time(parse_time("2026-01-20T07:59:00.27").value()) == "2026-01-20T07:59:00.270000+00:00");
    for (const char* text : {"", "yesterday", "2026-01-20T07:59:00 or so", "9999-01-01T00:00:00Z"}) {
        CHECK_FALSE(parse_time(text));
    }
}

TEST_CASE("bytes are spelled in hexadecimal, and for a URL") {
    CHECK(hex_encode("\0\x7F\xFFz"s) == "007fff7a");
    CHECK(percent_encode("a b/é%+~\0"s, "/") == "a%20b/%C3%A9%25%2B~%00");
    CHECK(percent_encode("/") == "%2F");
    CHECK(percent_encode("").empty());
}
