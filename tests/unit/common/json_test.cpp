#include "common/json/json.hpp"

#include <bit>
#include <cmath>
#include <random>

#include <doctest/doctest.h>

#include "common/json/fields.hpp"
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
    const json::value value = parse_json(text, "a config");

    CHECK(write_json(value, JsonStyle::python) == text);
    CHECK(write_json(value) == R"({"a":null,"b":null,"NaN":"Infinity \" NaN 😀"})");
    CHECK(write_json(parse_json(R"(["\udc80", "\\udc80"])", "output")) == R"(["�","\\udc80"])");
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
