#include "common/http/server.hpp"

#include <thread>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/text/text.hpp"

// What takes shortened deadlines or a handler of its own. The rest is tested through the service.
namespace kernelpad {
namespace {

using namespace std::chrono_literals;

// A server on a thread of its own. /echo answers with the body, and /hold keeps it until release().
class TestServer {
public:
    explicit TestServer(http::ServerOptions options)
        : m_server(
              m_loop.executor(), "127.0.0.1", 0,
              [this](http::Request request, http::RequestBody& body) { return handle(std::move(request.url), body); },
              std::move(options)),
          m_thread([this] { m_loop.run(serve_and_drain()); }) {}
    ~TestServer() { block_on(m_loop.executor(), request(m_stop)); }

    [[nodiscard]] std::uint16_t port() const { return m_server.port(); }
    void release() { block_on(m_loop.executor(), request(m_released)); }
    void wait_until_holding() { block_on(m_loop.executor(), m_holding.wait()); }
    void wait_until_flood_ends() { block_on(m_loop.executor(), m_flood_ended.wait()); }

private:
    static Async<> request(StopSignal& signal) { co_return signal.request(); }

    Async<> serve_and_drain() {
        co_await run_until(m_server.serve(), k_never, &m_stop);
        co_await m_server.drain(steady_now() + 10ms);
    }

    Async<http::Reply> handle(std::string path, http::RequestBody& body) {
        http::Reply reply = http::text_reply(200, co_await body.read(k_mib));
        if (path == "/hold") {
            m_holding.request();
            co_await m_released.wait();
        } else if (path == "/fail") {
            throw failure("a secret");
        } else if (path == "/flood") {
            reply.stream = [this](http::ReplyWriter& writer) { return flood(writer); };
        } else if (path != "/echo") {
            reply.stream = [](http::ReplyWriter& writer) { return writer.write("part"); };
            reply.length = parse_number<std::uint64_t>(path.substr(1));
        }
        co_return reply;
    }

    Async<> flood(http::ReplyWriter& writer) {
        const std::string piece(k_mib, 'x');
        try {
            while (true) {
                co_await writer.write(piece);
            }
        } catch (const std::exception&) {
            m_flood_ended.request();
            throw;
        }
    }

    EventLoop m_loop;
    StopSignal m_stop;
    StopSignal m_holding;
    StopSignal m_released;
    StopSignal m_flood_ended;
    http::Server m_server;
    std::jthread m_thread;
};

class TestClient {
public:
    TestClient(const TestServer& server, std::string_view first_bytes)
        : m_socket(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
        const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}};
        REQUIRE(connect(m_socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
        send(first_bytes);
    }

    void send(std::string_view bytes) { ::send(m_socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

    bool is_answered_within(Millis time) {
        pollfd wanted{.fd = m_socket.get(), .events = POLLIN};
        return poll(&wanted, 1, static_cast<int>(time.count())) == 1;
    }

    // To the end of the connection. A reset shows as "(reset)".
    std::string receive() {
        std::string all;
        for (std::string piece(64 * k_kib, '\0');;) {
            REQUIRE(is_answered_within(60s));
            const ssize_t count = read(m_socket.get(), piece.data(), piece.size());
            if (count <= 0) {
                return count == 0 ? all : all + "(reset)";
            }
            all.append(piece, 0, count);
        }
    }

    std::string trickle_until_answered() {
        for (int count = 0; count < 3000 && !is_answered_within(20ms); ++count) {
            send("x");
        }
        return receive();
    }

private:
    Descriptor m_socket;
};

std::string post_head(std::string_view path, std::size_t length) {
    return fmt::format("POST {} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", path, length);
}

std::string post(std::string_view path, std::size_t length) {
    return post_head(path, length) + std::string(length, 'x');
}

}  // namespace

TEST_CASE("headers that trickle are cut off with 408") {
    const TestServer server({.header_time = 100ms});
    CHECK(TestClient(server, "GET /echo HTTP/1.1\r\nX: ").trickle_until_answered().starts_with("HTTP/1.1 408"));
}

TEST_CASE("a body that trickles is cut off with 408, however fast it began") {
    const TestServer server({.stall_time = 200ms});
    TestClient client(server, post_head("/echo", k_mib) + std::string(k_mib - 5000, 'x'));
    CHECK(client.trickle_until_answered().starts_with("HTTP/1.1 408"));
}

TEST_CASE("a body that keeps the pace may take longer than the stall time") {
    const TestServer server({.least_bytes_per_second = 1, .stall_time = 1500ms});
    TestClient client(server, post_head("/echo", 100));
    CHECK(client.trickle_until_answered().starts_with("HTTP/1.1 200"));
}

TEST_CASE("an idle connection is closed without a word") {
    const TestServer server({.idle_time = 50ms});
    const std::string answer = TestClient(server, "GET /echo HTTP/1.1\r\n\r\n").receive();
    CHECK(answer.ends_with("Connection: keep-alive\r\n\r\n"));
}

TEST_CASE("a client that takes no more of a stream loses it") {
    TestServer server({.stall_time = 100ms});
    TestClient client(server, "GET /flood HTTP/1.1\r\n\r\n");
    server.wait_until_flood_ends();
    CHECK(client.receive().ends_with("(reset)"));
}

TEST_CASE("the time that a handler takes is not held against the client") {
    TestServer server({.stall_time = 50ms});
    TestClient client(server, post("/hold", 0));
    CHECK_FALSE(client.is_answered_within(500ms));
    server.release();
    CHECK(client.receive().starts_with("HTTP/1.1 200"));
}

TEST_CASE("a stream is framed for its client, and cut if it misses its length") {
    const TestServer server({});
    const auto get = [&server](std::string_view line) {
        return TestClient(server, fmt::format("{}\r\nConnection: close\r\n\r\n", line)).receive();
    };
    CHECK(get("GET /4 HTTP/1.1").ends_with("Content-Length: 4\r\nConnection: close\r\n\r\npart"));
    CHECK(get("HEAD /4 HTTP/1.1").ends_with("Content-Length: 4\r\nConnection: close\r\n\r\n"));
    CHECK(get("GET /unknown HTTP/1.1").ends_with("\r\n\r\n4\r\npart\r\n0\r\n\r\n"));
    CHECK(get("GET /unknown HTTP/1.0").ends_with("Connection: close\r\n\r\npart"));
    CHECK(get("GET /3 HTTP/1.1").ends_with("(reset)"));
    CHECK(get("GET /5 HTTP/1.1").ends_with("(reset)"));
}

TEST_CASE("a handler's failure is a 500 that tells nothing") {
    const TestServer server({});
    const std::string answer = TestClient(server, post("/fail", 0)).receive();
    CHECK(answer.starts_with("HTTP/1.1 500"));
    CHECK_FALSE(contains(answer, "secret"));
}

TEST_CASE("while the memory for bodies is spent, a large one waits and a small one passes") {
    TestServer server({.held_body_bytes = 100 * k_kib});
    TestClient holder(server, post("/hold", 300 * k_kib));
    server.wait_until_holding();

    TestClient large(server, post("/echo", 40 * k_kib));
    CHECK(TestClient(server, post("/echo", 8 * k_kib)).receive().starts_with("HTTP/1.1 200"));
    CHECK_FALSE(large.is_answered_within(200ms));
    server.release();
    CHECK(large.receive().starts_with("HTTP/1.1 200"));
}

TEST_CASE("a body that finds no memory in time gets 503") {
    TestServer server({.held_body_bytes = 100 * k_kib, .stall_time = 1s});
    const TestClient holder(server, post("/hold", 300 * k_kib));
    server.wait_until_holding();

    const std::string answer = TestClient(server, post("/echo", 40 * k_kib)).receive();
    CHECK(answer.starts_with("HTTP/1.1 503"));
    CHECK(contains(answer, "Retry-After: 1"));
}

TEST_CASE("no socket of the server passes to a child process") {
    const auto inheritable = [] {
        int count = 0;
        for (int descriptor = 0; descriptor < 1024; ++descriptor) {
            count += fcntl(descriptor, F_GETFD) == 0 ? 1 : 0;
        }
        return count;
    };
    const int before = inheritable();
    TestServer server({});
    const TestClient client(server, post("/hold", 0));
    server.wait_until_holding();
    CHECK(inheritable() == before);
}

}  // namespace kernelpad
