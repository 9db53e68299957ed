#pragma once

#include <optional>

#include "common/async/memory_budget.hpp"
#include "common/http/paced_socket.hpp"
#include "common/http/reply_sender.hpp"
#include "common/http/request_parser.hpp"
#include "common/http/server.hpp"

namespace kernelpad::http {

// A body of up to this size never waits for memory.
inline constexpr std::uint64_t k_small_body_bytes = 16 * k_kib;

// Serves the requests of one connection, one after the other.
class ServerSession {
public:
    // All sessions of a server share this.
    struct Shared {
        Handler handler;
        ServerOptions options;
        MemoryBudget budget{options.held_body_bytes, k_small_body_bytes};
    };

    ServerSession(asio::ip::tcp::socket socket, Shared& shared) : m_socket(std::move(socket)), m_shared(shared) {}

    // Returns when the connection is done with, for whatever reason.
    Async<> run();

    void enforce_deadline(SteadyTime now);
    // Returns how long the client has kept the server waiting. Returns nothing if that is no reason to drop it for a
    // new client.
    [[nodiscard]] std::optional<PacedSocket::Duration> idleness(SteadyTime now) const;

    // Takes no further request. One that has not arrived whole is answered with 503.
    void dismiss();
    // This too takes no further request, but it carries out one whose headers have arrived.
    void stop_after_request();
    void cut() { m_socket.cut(); }
    // The caller must bind run() to this signal.
    [[nodiscard]] asio::cancellation_signal& cancellation() { return m_socket.cancellation(); }

private:
    enum class Activity { idle, reading_headers, request_and_reply, lingering };
    class Body;

    // Both return whether another request may follow.
    Async<bool> serve_request();
    Async<bool> await_request();

    // Reads a request, fills in its reply, and returns whether all of the request was read.
    Async<bool> take_request(Reply& reply, ReplyTerms& terms);
    Async<> read_head(RequestParser& parser);
    Async<Reply> answer(RequestParser& parser);
    Async<> linger();

    void enter(Activity activity);
    [[nodiscard]] Refusal why_input_ended() const;
    [[nodiscard]] Reply refusal_reply(const Refusal& refusal) const;

    PacedSocket m_socket;
    Shared& m_shared;
    Activity m_activity = Activity::reading_headers;
    bool m_is_last_request = false;
    bool m_is_dismissed = false;
};

}  // namespace kernelpad::http
