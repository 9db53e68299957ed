#include "runner/harness/kernelpad/case.hpp"

#include <doctest/doctest.h>

namespace kernelpad::harness {
namespace {

TEST_CASE("a case reads every kind of value as Python prints it") {
    const Case parameters("rows: 8; shape: [96, -128]; none: []; causal: True; eps: 1e-05; kind: a: b; seed: -3");

    CHECK(parameters.size("rows") == 8);
    CHECK(parameters.number("rows") == 8);
    CHECK(parameters.integers("shape") == std::vector<std::int64_t>{96, -128});
    CHECK(parameters.integers("none").empty());
    CHECK(parameters.flag("causal"));
    CHECK(parameters.number("eps") == 1e-5);
    CHECK(parameters.text("kind") == "a: b");
    CHECK(parameters.integer("seed") == -3);
    CHECK_FALSE(parameters.has("cols"));
}

TEST_CASE("a case typed by hand may have stray blanks") {
    CHECK(Case(" n :\t4 ;m:2\r").size("m") == 2);
}

TEST_CASE("a case may have no parameters") {
    CHECK_FALSE(Case("").has("seed"));
}

TEST_CASE("an unusable value is named with its case") {
    const Case parameters("n: -1; big: 2147483648; x: 1.5; list: [1, a]");

    CHECK_THROWS_WITH_AS(static_cast<void>(parameters.integer("m")),
                         "case 'n: -1; big: 2147483648; x: 1.5; list: [1, a]': m is missing", Fatal);
    CHECK_THROWS_WITH(static_cast<void>(parameters.size("n")), doctest::Contains("n must be an integer from 0"));
    CHECK_THROWS_WITH(static_cast<void>(parameters.size("big")), doctest::Contains("to 2147483647"));
    CHECK_THROWS_WITH(static_cast<void>(parameters.integer("x")), doctest::Contains("x must be an integer"));
    CHECK_THROWS_WITH(static_cast<void>(parameters.flag("x")), doctest::Contains("x must be true or false"));
    CHECK_THROWS_WITH(static_cast<void>(parameters.integers("list")), doctest::Contains("a list of integers"));
    CHECK_THROWS_WITH(static_cast<void>(parameters.integers("x")), doctest::Contains("a list of integers"));
    CHECK_THROWS_WITH(Case("n: 1; oops"), doctest::Contains("'oops' is not of the form key: value"));
}

TEST_CASE("no line break survives in a result value") {
    CHECK(on_one_line("a\r\nb\nc\rd\ve\x1c"
                      "f\u2028g\u0085é") == "a\\nb\\nc\\nd\\ne\\nf\\ng\\né");
}

}  // namespace
}  // namespace kernelpad::harness
