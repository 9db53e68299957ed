#include <random>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "common/job/payload.hpp"
#include "runner/eval/result_parser.hpp"
#include "tests/fuzz/properties.hpp"

namespace kernelpad {
namespace {

using namespace std::string_view_literals;
using Pieces = std::vector<std::string_view>;

constexpr unsigned k_seeds = 1500;

std::string random_text(std::mt19937& random, const Pieces& pieces, std::size_t most) {
    std::string text;
    for (std::size_t count = random() % (most + 1); count > 0; --count) {
        text += pieces[random() % pieces.size()];
    }
    return text;
}

// Replaces a few short stretches.
std::string mutated(std::string text, std::mt19937& random, const Pieces& pieces) {
    for (std::size_t count = 1 + random() % 3; count > 0; --count) {
        const std::size_t start = random() % (text.size() + 1);
        const std::size_t length = random() % 3;
        text.replace(start, length, random_text(random, pieces, 2));
    }
    return text;
}

TEST_CASE("damaged result lines keep the parser's promises") {
    const Pieces pieces{"\n",   "\r", ":", " ", "\0"sv, "\xff", "\xe2\x80", "\u2028",
                        "\xc2", "-",  "0", "e", "nan",  "inf",  "fail",     "\ntest.0.error: "};
    const std::string good = "benchmark-count: 1\nbenchmark.0.mean: 1.5e3\nbenchmark.0.err: 2\ncheck: pass\n";
    for (unsigned seed = 0; seed < k_seeds; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        CHECK(check_result_lines(mutated(good, random, pieces)) == "");
        CHECK(check_result_lines(random_text(random, pieces, 40)) == "");
    }
}

TEST_CASE("what a harness writes is read back, multi-line messages included") {
    const Pieces pieces{"word", " ", "\n", ": ", "\t", "µ", "\\n", "test.", "checked"};
    for (unsigned seed = 0; seed < k_seeds; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        ResultLines written;
        ResultParser parser;
        for (std::size_t i = random() % 5; i > 0; --i) {
            const std::string message = "<" + random_text(random, pieces, 12) + ">";
            written.set(fmt::format("test.{}.error", i), message);
            parser.feed(fmt::format("test.{}.error: {}\n", i, message));
        }
        CHECK(write_json(parser.finish().members()) == write_json(written.members()));
    }
}

TEST_CASE("a damaged payload is refused as bad input or else is a sound job") {
    const std::string config =
        R"({"lang":"cu","mode":"leaderboard","sources":{"a/eval.cu":"x"},"headers":{"t.h":""},"defines":{"A":"1"},)"
        R"("tests":[{"n":1}],"benchmarks":[{"m":[2,0.5]}],"seed":7,"test_timeout":30})";
    const std::string payload = encode_payload(config_from_json(parse_json(config, "the sample")));
    const Pieces pieces{"../", "/", "\\u0000",    "\\ud800", "\"",   "[",    "{",
                        ",",   "-", "9999999999", "e999",    "null", "\xff", "A"};
    for (unsigned seed = 0; seed < k_seeds; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        CHECK(check_payload(mutated(config, random, pieces)) == "");
        CHECK(check_payload(mutated(payload, random, pieces)) == "");
    }
}

}  // namespace
}  // namespace kernelpad
