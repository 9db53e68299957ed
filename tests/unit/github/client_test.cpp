#include "github/client.hpp"

#include <set>

#include <doctest/doctest.h>

#include "github/post_mortem.hpp"
#include "github/retry.hpp"

namespace kernelpad::github {
namespace {

using namespace std::chrono_literals;

// Dated 1,000,000,000 seconds after the epoch, far from this machine's clock.
http::Response answer_with(int status, std::initializer_list<http::Headers::Line> headers, std::string body = {}) {
    http::Response response{.status = status, .body = std::move(body)};
    response.headers.set("Date", "Sun, 09 Sep 2001 01:46:40 GMT");
    for (const auto& [name, value] : headers) {
        response.headers.set(name, value);
    }
    return response;
}

}  // namespace

TEST_CASE("the token is never sent in the clear beyond loopback") {
    const auto make_client = [](const char* root) { const Client client({.api_url = root, .repo = "a/b"}); };
    CHECK_THROWS_WITH_AS(make_client("http://ghes.test/api/v3"), doctest::Contains("not https"), Error);
    CHECK_THROWS_WITH_AS(make_client("https://me:password@ghes.test"), "the API root is no plain https URL", Error);
    CHECK_NOTHROW(make_client("http://127.0.0.1:8080/"));
}

TEST_CASE("backoff doubles, is jittered, and stops growing") {
    const Timings timings;
    std::set<Span> third_waits;
    for (int i = 0; i < 100; ++i) {
        third_waits.insert(backoff(timings, 3));
    }
    CHECK(third_waits.size() > 10);
    CHECK(*third_waits.begin() >= 1s);
    CHECK(*third_waits.rbegin() <= 2s);
    CHECK(backoff(timings, 1000) <= timings.longest_retry);
}

TEST_CASE("times that GitHub names are measured by its own clock") {
    CHECK(hourly_limit_wait(answer_with(403, {{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "1000000090"}})) ==
          91s);
    CHECK(retry_after(answer_with(429, {{"retry-after", "Sun, 09 Sep 2001 01:47:00 GMT"}})) == 20s);
    CHECK_FALSE(hourly_limit_wait(answer_with(403, {{"x-ratelimit-remaining", "1"}})));
}

TEST_CASE("absurd waits in headers overflow nothing") {
    CHECK(retry_after(answer_with(429, {{"retry-after", "1e300"}})) == 365 * 24h);
    CHECK_FALSE(retry_after(answer_with(429, {{"retry-after", "-5"}})));
    CHECK_FALSE(retry_after(answer_with(429, {{"retry-after", "nan"}})));
    CHECK(hourly_limit_wait(
              answer_with(403, {{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "-9223372036854775808"}})) == 1s);
}

TEST_CASE("a 403 for permissions is told from both rate limits") {
    CHECK_FALSE(is_secondary_limit(answer_with(403, {}, R"({"message": "Resource not accessible by integration"})")));
    CHECK_FALSE(is_secondary_limit(answer_with(429, {{"x-ratelimit-remaining", "0"}})));
    CHECK(is_secondary_limit(answer_with(403, {}, R"({"message": "You have exceeded a secondary rate limit"})")));
    CHECK(is_secondary_limit(answer_with(403, {{"retry-after", "3"}})));
    CHECK(is_secondary_limit(answer_with(429, {})));
}

TEST_CASE("the pool keeps to one token until that is spent or refused") {
    TokenPool pool({"first", "backup"});
    CHECK(pool.pick().value == "first");
    pool.mark_spent("first", steady_now() + 1h);
    CHECK(pool.pick().value == "backup");
    pool.mark_spent("first", {});
    CHECK(pool.pick().value == "backup");
    CHECK(pool.fall_back_from("backup"));
    CHECK_FALSE(pool.fall_back_from("first"));
    CHECK(pool.pick().value == "first");
}

TEST_CASE("tokens and signatures are blanked, and nothing else") {
    const TokenPool pool({"ghp_0123456789"});
    CHECK(pool.redact("why? ghp_0123456789 https://s.test/a?sp=r&sig=abc \"/b?page=2\"") ==
          "why? *** https://s.test/a?*** \"/b?page=2\"");
}

TEST_CASE("the cache drops what was unused for longest") {
    DocumentCache cache;
    const auto document = std::make_shared<const PackedDocument>("[1]", true, "tag");
    cache.store("polled", document, 3 * k_mib);
    cache.store("forgotten", document, 3 * k_mib);
    cache.store("polled", document, 3 * k_mib - 1);
    cache.store("new", document, 3 * k_mib);
    CHECK(write_json(cache.find("polled")->unpack().body) == "[1]");
    CHECK(cache.find("forgotten") == nullptr);
}

TEST_CASE("a log's excerpt keeps the error from under the clean-up") {
    const std::string log = "a\nb\n2026-01-20T07:59:00.1234567Z ##[error]full\r\nc\nd\ne\nf\n";
    CHECK(log_excerpt(log, 3) == std::vector<std::string>{"b", "##[error]full", "[...]", "f"});
    CHECK(log_excerpt("a\nb\nc\nd", 3) == std::vector<std::string>{"b", "c", "d"});
    CHECK(log_excerpt("", 3).empty());
}

}  // namespace kernelpad::github
