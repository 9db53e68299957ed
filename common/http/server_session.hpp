#pragma once

#include <optional>

#include "common/http/body_budget.hpp"
#include "common/http/paced_socket.hpp"
#include "common/http/reply_sender.hpp"
#include "common/http/request_parser.hpp"
#include "common/http/server.hpp"

namespace kernelpad::http {

// One client's requests, in turn.
class ServerSession {
public:
    // What the sessions of a server have in common.
    struct Shared {
        Handler handler;
        ServerOptions options;
        BodyBudget budget{options.held_body_bytes};
    };

    ServerSession(asio::ip::tcp::socket socket, Shared& shared) : m_socket(std::move(socket)), m_shared(shared) {}

    // Returns when the connection is done with, for whatever reason.
    Async<> run();

    void enforce_deadline(SteadyTime now);
    // How long the client has kept the server waiting, or nothing if it does not deserve to lose its place for that.
    [[nodiscard]] std::optional<PacedSocket::Duration> idleness(SteadyTime now) const;

    // Takes no further request. One that has not arrived whole is answered with 503.
    void dismiss();
    // The same, but a request whose headers have arrived is carried out.
    void wind_up();
    void cut() { m_socket.cut(); }
    // run() must be bound to it.
    [[nodiscard]] asio::cancellation_signal& cancellation() { return m_socket.cancellation(); }

private:
    enum class Phase { idle, head, exchange, lingering };
    class Body;

    // Both return whether another request may follow.
    Async<bool> serve_request();
    Async<bool> await_request();

    // Reads a request, fills in its reply, and returns whether all of the request was read.
    Async<bool> take_request(Reply& reply, ReplyTerms& terms);
    Async<> read_head(RequestParser& parser);
    Async<Reply> answer(RequestParser& parser);
    Async<> linger();

    void enter(Phase phase);
    [[nodiscard]] Refusal why_input_ended() const;
    [[nodiscard]] Reply word(const Refusal& refusal) const;

    PacedSocket m_socket;
    Shared& m_shared;
    Phase m_phase = Phase::head;
    bool m_is_last_request = false;
    bool m_is_dismissed = false;
};

}  // namespace kernelpad::http
