#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "common/files.hpp"
#include "common/limits.hpp"
#include "common/net/async.hpp"
#include "common/net/http.hpp"

namespace kernelpad::http {

struct Reply {
    Response response;
    // If open, all of it is streamed in place of the response's body.
    Descriptor file;
};

[[nodiscard]] Reply text_reply(int status, std::string text);

// HEAD arrives as GET, and the server leaves the body out. What it throws becomes a 500 that tells nothing.
using Handler = std::function<Async<Reply>(Request)>;

struct ServerLimits {
    std::uint32_t header_bytes = 16 * k_kib;
    std::uint64_t body_bytes = k_mib;
    // Further clients wait to be accepted.
    std::size_t connections = 256;
    // For a whole request to arrive, so also for an idle connection.
    Millis request_time{30'000};
    // For each piece of a reply to be taken.
    Millis stall_time{30'000};
};

// HTTP/1.1 with keep-alive, without TLS.
class Server {
public:
    // Listens at once, on a free port if `port` is 0. Throws bad input if it cannot.
    Server(const Executor& executor, const std::string& address, std::uint16_t port, Handler handler,
           ServerLimits limits = {});

    [[nodiscard]] std::uint16_t port() const;

    // Accepts clients until it is cancelled, as by run_until(). Open connections end with the event loop.
    Async<> serve();

private:
    struct State;
    std::shared_ptr<State> m_state;
};

}  // namespace kernelpad::http
