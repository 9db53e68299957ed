#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/limits.hpp"
#include "common/http/connection.hpp"
#include "common/http/http.hpp"
#include "common/http/network_error.hpp"
#include "common/http/proxy.hpp"

namespace kernelpad::http {

struct ClientOptions {
    // The certificates in this file are trusted beside the system's.
    std::optional<fs::path> ca_file;
    Proxy proxy;
    // This limit applies to each of the name look-up, the connection and the handshake.
    Millis connect_limit = std::chrono::seconds(10);
    // A transfer fails if it makes no progress for this long.
    Millis silence_limit = std::chrono::seconds(30);
    // This limits an answer that is kept in memory, so that a trickle cannot go on for ever.
    Millis answer_limit = std::chrono::minutes(5);
    std::uint64_t body_limit = 128 * k_mib;
    // Further requests wait for a permit. GitHub allows 100 at once.
    std::size_t concurrent_requests = 32;
};

using BodySink = std::function<void(std::string_view)>;
// Sees the status and headers. Returns where the body shall go, or an empty sink to have it in Response::body.
// What it or the sink throws ends the transfer and comes out of send().
using BodyRouter = std::function<BodySink(const Response& head)>;

// An HTTP/1.1 client, with TLS for https and a pool of idle connections. It follows no redirect and repeats no request,
// except a GET that met a connection which the server had just closed.
class Client {
public:
    // Throws bad input for a CA file that is of no use.
    explicit Client(ClientOptions options);

    // Any status is an answer. Throws NetworkError if there was none, or only part of one.
    Async<Response> send(Request request, BodyRouter route = {});

private:
    struct Idle {
        std::string origin;
        std::unique_ptr<Connection> connection;
        SteadyTime since;
    };

    [[nodiscard]] std::unique_ptr<Connection> take_idle(const Url& url, Millis longest_idle);
    Async<std::unique_ptr<Connection>> open(const Url& url);
    Async<> open_tunnel(Connection& connection, const Url& url);

    ClientOptions m_options;
    TrustStore m_trust;
    std::vector<Idle> m_idle;
    Semaphore m_permits;
};

}  // namespace kernelpad::http
