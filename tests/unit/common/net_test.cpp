#include <doctest/doctest.h>
#include <fmt/format.h>

#include "common/async/async.hpp"
#include "common/base/error.hpp"
#include "common/http/http.hpp"
#include "common/http/proxy.hpp"

namespace kernelpad {
namespace {

bool goes_through_proxy(const std::string& no_proxy, std::string_view url) {
    const Environment environment{{"https_proxy", "proxy.test:3128"}, {"NO_PROXY", no_proxy}};
    return http::proxy_from(environment).serves(http::parse_url(url).value());
}

Async<> fail_at_once() {
    co_await sleep_for(Millis(0));
    throw failure("the true cause");
}

Async<> sleep_holding(Semaphore& semaphore, StopSignal& once_held) {
    const Semaphore::Permit permit = co_await semaphore.acquire();
    once_held.request();
    co_await sleep_until(k_never);
}

Async<> take_units(Semaphore& semaphore, std::size_t units, std::vector<std::size_t>& admitted) {
    const Semaphore::Permit permit = co_await semaphore.acquire(units);
    admitted.push_back(units);
}

TEST_CASE("a permit may outlive its semaphore, and frees nothing of the next one") {
    std::optional<Semaphore> semaphore(std::in_place, 1);
    Semaphore::Permit old = semaphore->try_acquire();
    semaphore.emplace(1);
    const Semaphore::Permit taken = semaphore->try_acquire();
    old.reset();
    CHECK(!semaphore->try_acquire());
}

}  // namespace

TEST_CASE("a small request does not overtake a large one at a semaphore") {
    EventLoop loop;
    Semaphore semaphore(3);
    std::vector<std::size_t> admitted;
    Semaphore::Permit held = loop.run(semaphore.acquire());
    spawn(loop.executor(), take_units(semaphore, 100, admitted));
    spawn(loop.executor(), take_units(semaphore, 1, admitted));
    loop.run(sleep_for(Millis(1)));
    CHECK(admitted.empty());

    held.reset();
    loop.run(take_units(semaphore, 3, admitted));
    CHECK(admitted == std::vector<std::size_t>{100, 1, 3});
}

TEST_CASE("header names ignore case") {
    http::Headers headers;
    headers.set("ETag", "a");
    headers.set("etag", "b");
    CHECK(headers.text("ETAG") == "b");
    CHECK(std::distance(headers.begin(), headers.end()) == 1);
    CHECK_FALSE(headers.find("ETa"));
}

TEST_CASE("a URL keeps its target as written, since a signature covers it") {
    const http::Url url = http::parse_url("HTTPS://Blob.Test/a%2Fb/../c?sig=x%2By|z#part").value();
    CHECK(url.origin() == "https://blob.test");
    CHECK(url.authority() == "blob.test:443");
    CHECK(url.target == "/a%2Fb/../c?sig=x%2By|z");
    CHECK(http::parse_url("http://[::1]:8080?a").value().host_header() == "[::1]:8080");
}

TEST_CASE("what is no http URL is refused") {
    for (const std::string text : {"", "host", "ftp://host", "https://", "https://host:99999", "https://host/a b",
                                   "https://host/\r\nX: y", "https://a b"}) {
        CAPTURE(text);
        CHECK_FALSE(http::parse_url(text));
    }
}

TEST_CASE("loopback is told by address, not by the look of a name") {
    for (const std::string text : {"http://localhost", "http://127.0.0.2:1", "http://[::1]"}) {
        CHECK(http::parse_url(text).value().is_loopback());
    }
    for (const std::string text :
         {"http://127.0.0.1.example.test", "http://localhost@example.test", "http://192.0.2.1"}) {
        CHECK_FALSE(http::parse_url(text).value().is_loopback());
    }
}

TEST_CASE("a Location may be relative") {
    const http::Url base = http::parse_url("https://api.test/v3/repos?x=/1").value();
    CHECK(http::resolve_location(base, "/a") == "https://api.test/a");
    CHECK(http::resolve_location(base, "b?t=1:2") == "https://api.test/v3/b?t=1:2");
    CHECK(http::resolve_location(base, "//other.test/c") == "https://other.test/c");
    CHECK(http::resolve_location(base, "http://other.test/d") == "http://other.test/d");
}

TEST_CASE("NO_PROXY takes domains, ports, addresses and blocks") {
    for (const std::string list :
         {"*", "corp.test", ".corp.test", "*.corp.test", "a, GIT.corp.test", "corp.test:443"}) {
        CAPTURE(list);
        CHECK_FALSE(goes_through_proxy(list, "https://git.corp.test"));
    }
    for (const std::string list : {"", ",", "orp.test", "corp.test:8443", "10.0.0.0/8"}) {
        CAPTURE(list);
        CHECK(goes_through_proxy(list, "https://git.corp.test"));
    }
    CHECK_FALSE(goes_through_proxy("192.0.2.0/25", "https://192.0.2.127"));
    CHECK(goes_through_proxy("192.0.2.0/25, 2.128", "https://192.0.2.128"));
    CHECK_FALSE(goes_through_proxy("::1", "https://[::1]"));
}

TEST_CASE("a proxy's password is taken as typed, and no part of it for the address") {
    for (const std::string password : {"red#fox", "12/34", "a?b", "p@ss", "100%", "two words", "x://y"}) {
        for (const std::string scheme : {"http://", ""}) {
            CAPTURE(password);
            const http::Proxy proxy =
                http::proxy_from({{"HTTPS_PROXY", fmt::format("{}ada:{}@proxy.test:3128/", scheme, password)}});
            CHECK(proxy.url.value().authority() == "proxy.test:3128");
            CHECK(proxy.url.value().userinfo == "ada:" + password);
        }
    }
    CHECK(http::proxy_from({{"HTTPS_PROXY", "ada:red%23fox@proxy.test"}}).url.value().userinfo == "ada:red#fox");
}

TEST_CASE("a proxy of another kind is refused only for a request that would go through it") {
    const http::Proxy proxy = http::proxy_from({{"HTTPS_PROXY", "socks5://proxy.test"}, {"NO_PROXY", "corp.test"}});
    CHECK_FALSE(proxy.serves(http::parse_url("https://corp.test").value()));
    CHECK_FALSE(proxy.serves(http::parse_url("http://127.0.0.1").value()));
    CHECK_THROWS_WITH_AS(std::ignore = proxy.serves(http::parse_url("https://other.test").value()),
                         doctest::Contains("socks proxies are not supported"), Error);
}

TEST_CASE("work that fails before its deadline reports its own error") {
    EventLoop loop;
    CHECK_THROWS_WITH_AS(loop.run(run_until(fail_at_once(), k_never)), "the true cause", Error);
}

TEST_CASE("work that is cut short gives back what it held") {
    EventLoop loop;
    Semaphore semaphore(1);
    StopSignal stop;
    CHECK_FALSE(loop.run(run_until(sleep_holding(semaphore, stop), k_never, &stop)));
    CHECK(loop.run(semaphore.acquire()) != nullptr);
}

TEST_CASE("an error passes from the loop through a background thread and back") {
    EventLoop loop;
    CHECK_THROWS_WITH_AS(loop.run(in_background([&loop] { block_on(loop.executor(), fail_at_once()); })),
                         "the true cause", Error);
}

}  // namespace kernelpad
