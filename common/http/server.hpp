#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/async/async.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/limits.hpp"
#include "common/http/http.hpp"

namespace kernelpad::http {

// A handler, or the server itself, throws this to answer with that status.
class Refusal : public Error {
public:
    Refusal(int status, const std::string& message, std::string hint = {},
            std::optional<std::chrono::seconds> retry_after = {})
        : Error(ErrorKind::bad_input, message, std::move(hint)), m_status(status), m_retry_after(retry_after) {}

    [[nodiscard]] int status() const { return m_status; }
    [[nodiscard]] std::optional<std::chrono::seconds> retry_after() const { return m_retry_after; }

private:
    int m_status;
    std::optional<std::chrono::seconds> m_retry_after;
};

// A request's body, which is not read before its handler asks. Both calls throw Refusal: 413 beyond `limit`,
// 408 if it comes too slowly, 400 if it is malformed or cut short, and read() 503 if memory stays scarce.
class RequestBody {
public:
    virtual ~RequestBody() = default;
    virtual Async<std::string> read(std::uint64_t limit) = 0;
    // Returns the next few hundred KiB, or an empty string at the end. `limit` is for the whole body.
    virtual Async<std::string> read_part(std::uint64_t limit) = 0;
};

class ReplyWriter {
public:
    virtual ~ReplyWriter() = default;
    // Returns once the client has taken the bytes. Throws if it has left or stalls.
    virtual Async<> write(std::string_view bytes) = 0;
};

struct Reply {
    Response response;
    // If the file is open, all of it is streamed in place of the response's body.
    Descriptor file;
    // If this function is set, it writes the body. It is cancelled when the client leaves. If it throws, the connection
    // is cut, so that the client cannot take a part for the whole.
    std::function<Async<>(ReplyWriter&)> stream;
    // This is the length of the stream, if it is known.
    std::optional<std::uint64_t> length;
    // The permit is held until the reply has been sent.
    Semaphore::Permit permit;
};

// Beyond ServerOptions::connections, this many more connections are accepted just to be answered with 503.
inline constexpr std::size_t k_most_dismissed = 64;

// Returns "Not Found" for 404, and so on.
[[nodiscard]] std::string_view reason_phrase(int status);

[[nodiscard]] Reply text_reply(int status, std::string text);

// Gets the request without its body. HEAD arrives as GET, and the server leaves the reply's body out.
// Anything but a Refusal that it throws becomes a 500 that tells nothing.
using Handler = std::function<Async<Reply>(Request, RequestBody&)>;

struct ServerOptions {
    std::uint32_t header_bytes = 16 * k_kib;
    // At this number a newcomer takes the place of the client that has kept the server waiting longest, or gets 503.
    std::size_t connections = 256;
    // This bounds the bodies that RequestBody::read() has given to handlers that are still at work. Bytes count as
    // they arrive and not as they are announced, so a slow client holds only what it has sent.
    std::uint64_t held_body_bytes = 64 * k_mib;

    // A connection may be idle for this long between requests. That is longer than proxies wait, so that they hang up
    // first.
    Millis idle_time{75'000};
    // The headers of a request must arrive within this time.
    Millis header_time{10'000};
    // A body or a reply is given up once the client is `stall_time` behind this rate.
    std::uint64_t least_bytes_per_second = 8 * k_kib;
    Millis stall_time{30'000};

    // This turns each refusal into a reply, to which the server adds Retry-After. If it is unset, refusals are plain
    // text.
    std::function<Reply(const Refusal&)> refuse;
};

// An HTTP/1.1 server with keep-alive and without TLS.
class Server {
public:
    // Listens at once, on a free port if `port` is 0. Throws bad input if it cannot.
    Server(const Executor& executor, const std::string& address, std::uint16_t port, Handler handler,
           ServerOptions options = {});

    [[nodiscard]] std::uint16_t port() const;
    [[nodiscard]] std::size_t open_connections() const;

    // Accepts clients until it is cancelled, as by run_until().
    Async<> serve();
    // Call this after serve(). It stops listening, closes the idle connections, and returns when the replies under way
    // are done. At the deadline it cuts those that are left, cancels their handlers and lets them unwind.
    Async<> drain(SteadyTime deadline = k_never);

private:
    struct State;
    std::shared_ptr<State> m_state;
};

}  // namespace kernelpad::http
