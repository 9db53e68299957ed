#include <doctest/doctest.h>
#include <fmt/core.h>

#include "common/http/server.hpp"
#include "github/download.hpp"

namespace kernelpad::github {
namespace {

// Each path is answered only when it is asked for the second time.
Async<http::Reply> answer_second_request(std::map<std::string, int>& requests, std::string path) {
    if (++requests[path] == 1) {
        co_await sleep_until(k_never);
    }
    http::Reply reply = http::text_reply(path == "/storage" ? 200 : 302, "bytes");
    reply.response.headers.set("Location", "/storage");
    co_return reply;
}

Async<> serve_until(http::Server& server, Async<> work) {
    StopSignal done;
    bool has_ended = false;
    spawn(co_await asio::this_coro::executor, store_result(run_until(server.serve(), k_never, &done), has_ended));
    co_await std::move(work);
    done.request();
    co_await sleep_for(Millis(10));
    co_await server.drain(steady_now());
}

}  // namespace

TEST_CASE("neither the API nor the storage is waited for when it falls silent") {
    EventLoop loop;
    std::map<std::string, int> requests;
    http::Server server(loop.executor(), "127.0.0.1", 0, [&requests](http::Request request, http::RequestBody&) {
        return answer_second_request(requests, std::move(request.url));
    });
    const auto client =
        std::make_shared<Client>(ClientOptions{.api_url = fmt::format("http://127.0.0.1:{}", server.port()),
                                               .repo = "a/b",
                                               .network = {.silence_limit = Millis(200)},
                                               .timings = {.first_retry = Millis(1)}});
    Download download = log_download(client, 7);
    std::string received;
    loop.run(serve_until(server, download.read_all([&received](std::string_view bytes) { received += bytes; })));
    CHECK(received == "bytes");
    CHECK(requests.size() == 2);
}

}  // namespace kernelpad::github
