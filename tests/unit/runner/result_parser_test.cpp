#include "runner/eval/result_parser.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

namespace kernelpad {
namespace {

std::string lines_as_json(std::string_view bytes) {
    ResultParser parser;
    parser.feed(bytes);
    return write_json(parser.finish().members());
}

TEST_CASE("result lines are cut at the first colon and stripped") {
    CHECK(lines_as_json(" a : b: c \n\nbare\nlast:1") == R"({"a":"b: c","bare":"","last":"1"})");
}

TEST_CASE("result lines end wherever Python's splitlines ends them") {
    for (const char* end : {"\n", "\r", "\r\n", "\v", "\f", "\x1c", "\x1d", "\x1e", "\u0085", "\u2028", "\u2029"}) {
        CHECK(lines_as_json(fmt::format("x: 1{0}y: 2{0}", end)) == R"({"x":"1","y":"2"})");
    }
}

TEST_CASE("a repeated key keeps its place, its first arrival and its last value") {
    ResultParser parser;
    parser.feed("a: 1\nb: 2\na: 3\n");
    CHECK(write_json(parser.finish().members()) == R"({"a":"3","b":"2"})");
    CHECK(parser.arrivals().size() == 2);
}

TEST_CASE("a message runs on to the next key of the protocol") {
    CHECK(lines_as_json("test.0.error: no\r\n  at: x\n\ntest.py: 3\ncheck\n\ntest.1.spec: n\nown: 1\n") ==
          R"({"test.0.error":"no\n  at: x\n\ntest.py: 3\ncheck","test.1.spec":"n","own":"1"})");
}

TEST_CASE("the parser refuses too many bytes and keeps what came before") {
    ResultParser parser;
    const std::string escapes(k_mib, '\x01');
    CHECK(parser.feed("a: 1\n"));
    CHECK(parser.feed(escapes));
    CHECK(parser.feed(escapes));
    CHECK_FALSE(parser.feed(escapes));
    CHECK_FALSE(parser.feed("\ncheck: pass\n"));
    CHECK(write_json(parser.finish().members()) == R"({"a":"1"})");
}

TEST_CASE("the parser refuses too many keys") {
    std::string bytes;
    for (std::size_t i = 0; i < k_max_result_keys; ++i) {
        bytes += fmt::format("{}\n", i);
    }
    ResultParser parser;
    CHECK(parser.feed(bytes));
    CHECK_FALSE(parser.feed("one more\n"));
    CHECK(parser.finish().members().size() == k_max_result_keys);
}

}  // namespace
}  // namespace kernelpad
