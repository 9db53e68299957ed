#include "common/json/json.hpp"

#include <bit>
#include <cmath>
#include <random>

#include <doctest/doctest.h>

#include "common/json/fields.hpp"
#include "common/json/located_json.hpp"
#include "tests/unit/support.hpp"

using namespace kernelpad;

TEST_CASE("every double comes back from JSON with the same bits") {
    std::mt19937_64 random(1);
    for (int i = 0; i < 20'000; ++i) {
        const auto number = std::bit_cast<double>(random());
        if (std::isfinite(number)) {
            REQUIRE(parse_json(write_json(number), "a number").as_double() == number);
        }
    }
    CHECK(write_json(parse_json("[1.0,1,-0.001,18446744073709551615]", "a list")) ==
          "[1.0,1,-0.001,18446744073709551615]");
}

TEST_CASE("JSON as Python writes it is read, and written the same way") {
    const std::string text = R"({"a":NaN,"b":-Infinity,"NaN":"Infinity \" NaN \ud83d\ude00"})";
    const json::value value = parse_json(text, "a config", ErrorKind::bad_input, JsonDialect::python);

    CHECK(write_json(value, JsonStyle::python) == text);
    CHECK(write_json(value) == R"({"a":null,"b":null,"NaN":"Infinity \" NaN 😀"})");
}

TEST_CASE("only a file that people edit may have comments and trailing commas") {
    const std::string text = "// a 5\" disk\n[NaN, /* two */ 2,]\n// the end";
    CHECK(write_json(parse_json(text, "it", ErrorKind::bad_input, JsonDialect::relaxed)) == "[null,2]");
    for (const char* lenient : {"[NaN]", "[1,]", "[1] // one", "\xEF\xBB\xBF[]", R"(["\udc80"])"}) {
        CAPTURE(lenient);
        CHECK_ERROR(parse_json(lenient, "the body"), "the body is not valid JSON");
    }
}

TEST_CASE("a value of JSON is found by its path, whatever the strings hold") {
    JsonLines lines;
    const json::value value = parse_located_json(R"({"a": "\"}],{\\", "e": [], "f": {"x": 1},
        "b\u0062": [{"a": NaN},
            [],
            {"c": 1.25
            ,"c": 2.5}],
        "f": {"x": 2}}
        // the end
    )",
                                                 "it", lines);

    CHECK(value.at("bb").at(2).at("c") == 2.5);
    CHECK(lines.line_of({"bb"}) == 2);
    CHECK(lines.line_of({"bb", "1"}) == 3);
    CHECK(lines.line_of({"bb", "2", "gone"}) == 4);
    const std::vector<JsonLines::DuplicateKey>& duplicates = lines.duplicate_keys();
    REQUIRE(duplicates.size() == 2);
    CHECK(std::tie(duplicates[0].key, duplicates[0].earlier_line, duplicates[0].line) == std::tuple("c", 4U, 5U));
    CHECK(std::tie(duplicates[1].key, duplicates[1].earlier_line, duplicates[1].line) == std::tuple("f", 1U, 6U));
}

TEST_CASE("written JSON is valid whatever bytes a string holds") {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
        bytes += static_cast<char>(byte);
    }
    const json::value back = parse_json(write_json(json::value(bytes), JsonStyle::pretty), "bytes");
    CHECK(std::string_view(back.as_string()).starts_with(bytes.substr(0, 128) + "�"));
}

TEST_CASE("invalid JSON is reported with its position") {
    CHECK_ERROR(parse_json("{\n  \"a\": oops}", "result.json"),
                "result.json is not valid JSON: syntax error at line 2, column 8");
    CHECK_THROWS_WITH(std::ignore = parse_json("[secret]", "it"),
                      "it is not valid JSON: syntax error at line 1, column 2");
    CHECK_ERROR(parse_json("[oops, 1]", "it", ErrorKind::bad_input, JsonDialect::relaxed), "column 2, near 'oops'");
    CHECK_ERROR(parse_json("{} {}", "it"), "line 1, column 4");
    CHECK_ERROR(parse_json("", "it"), "not valid JSON");
    CHECK_ERROR(parse_json(std::string(100'000, '['), "it"), "deeper than 64");
}

TEST_CASE("a field of the wrong type is named by its path") {
    const json::value value =
        parse_json(R"({"runs": [{"id": 9007199254740993}, {"id": "x"}], "gone": null})", "a reply");
    const Fields fields(value, "reply");
    const std::vector<Fields> runs = fields.objects("runs");

    CHECK(runs.at(0).get<std::uint64_t>("id") == 9007199254740993);
    CHECK_ERROR(runs.at(1).get<std::uint64_t>("id"), "reply.runs[1].id must be a whole number");
    CHECK_ERROR(fields.get<std::string>("gone"), "reply.gone is missing");
    CHECK_ERROR(fields.object("runs"), "reply.runs must be an object");
}
