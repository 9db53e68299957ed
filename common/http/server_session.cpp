#include "common/http/server_session.hpp"

#include <fmt/core.h>

#include "common/text/text.hpp"

namespace kernelpad::http {
namespace {

constexpr std::size_t k_body_part_bytes = 256 * k_kib;
constexpr std::chrono::seconds k_busy_retry_after{1};
// A transfer that lags less than this may merely have lost a packet.
constexpr Millis k_forgivable_lag{2'000};
constexpr Millis k_linger_timeout{2'000};
constexpr Millis k_longest_linger{30'000};

Refusal body_too_large(std::uint64_t limit) {
    return {413, fmt::format("the body is larger than the limit of {}", format_bytes(limit))};
}

}  // namespace

class ServerSession::Body final : public RequestBody {
public:
    Body(ServerSession& session, RequestParser& parser)
        : m_session(session), m_socket(session.m_socket), m_parser(parser), m_memory(session.m_shared.budget) {}

    Async<std::string> read(std::uint64_t limit) override {
        co_await begin(limit);
        std::string text;
        // Pages that nothing was written to cost no memory.
        text.reserve(m_parser.content_length().value_or(0));
        const RequestParser::BodySink append = [&text](std::string_view bytes) { text.append(bytes); };
        while (!pass_input(append, limit)) {
            if (!co_await m_memory.grow_to(text.size(), steady_now() + m_session.m_shared.options.stall_time)) {
                throw Refusal(503, "too many large requests are arriving at once", {}, k_busy_retry_after);
            }
            co_await receive();
        }
        co_return text;
    }

    Async<std::string> read_part(std::uint64_t limit) override {
        if (!m_is_begun) {
            co_await begin(limit);
        }
        std::string part;
        const RequestParser::BodySink append = [&part](std::string_view bytes) { part.append(bytes); };
        while (!m_parser.is_done() && !pass_input(append, limit) && part.size() < k_body_part_bytes) {
            co_await receive();
        }
        co_return part;
    }

    // A body that nobody asked for need not cost the connection, if it is here already.
    void skip_if_unread() {
        if (!m_is_begun) {
            m_socket.consume(m_parser.parse_body(m_socket.input(), {}));
        }
    }

private:
    Async<> begin(std::uint64_t limit) {
        m_is_begun = true;
        if (m_parser.content_length().value_or(0) > limit) {
            throw body_too_large(limit);
        }
        if (m_parser.expects_continue() && !m_parser.is_done()) {
            co_await m_socket.send("HTTP/1.1 100 Continue\r\n\r\n");
        }
    }

    // Returns true once the body is complete.
    bool pass_input(const RequestParser::BodySink& sink, std::uint64_t limit) {
        const RequestParser::BodySink counted = [&](std::string_view bytes) {
            m_size += bytes.size();
            if (m_size > limit) {
                throw body_too_large(limit);
            }
            sink(bytes);
        };
        m_socket.consume(m_parser.parse_body(m_socket.input(), counted));
        return m_parser.is_done();
    }

    Async<> receive() {
        const bool has_more = co_await m_socket.receive();
        if (!has_more) {
            throw m_session.why_input_ended();
        }
    }

    ServerSession& m_session;
    PacedSocket& m_socket;
    RequestParser& m_parser;
    MemoryBudget::Reservation m_memory;
    std::uint64_t m_size = 0;
    bool m_is_begun = false;
};

Async<> ServerSession::run() {
    try {
        for (bool goes_on = true; goes_on;) {
            goes_on = co_await serve_request();
            if (goes_on) {
                goes_on = co_await await_request();
            }
        }
    } catch (const std::exception&) {
        m_socket.cut();
    }
}

Async<bool> ServerSession::await_request() {
    enter(Activity::idle);
    if (m_socket.input().empty() && !m_is_last_request) {
        co_await m_socket.receive();
    }
    co_return !m_socket.input().empty();
}

// This coroutine lives as long as an event stream does. The parser is in take_request(), so that its memory is freed
// before then.
Async<bool> ServerSession::serve_request() {
    Reply reply;
    ReplyTerms terms;
    const bool is_all_read = co_await take_request(reply, terms);
    enter(Activity::request_and_reply);
    const bool keeps_alive = co_await send_reply(m_socket, reply, terms);
    if (!keeps_alive && (!is_all_read || !m_socket.input().empty())) {
        co_await linger();
    }
    co_return keeps_alive;
}

Async<bool> ServerSession::take_request(Reply& reply, ReplyTerms& terms) {
    RequestParser parser(m_shared.options.header_bytes);
    bool is_all_read = false;
    try {
        co_await read_head(parser);
        reply = co_await answer(parser);
        is_all_read = parser.is_done();
    } catch (const Refusal& refusal) {
        reply = refusal_reply(refusal);
    }
    terms = {.wants_body = !parser.is_head(),
             .understands_chunks = parser.is_http_1_1(),
             .keeps_alive = is_all_read && parser.keep_alive() && !m_is_last_request};
    co_return is_all_read;
}

Async<> ServerSession::read_head(RequestParser& parser) {
    enter(Activity::reading_headers);
    for (bool has_more = !m_is_dismissed; has_more;) {
        m_socket.consume(parser.parse_head(m_socket.input()));
        if (parser.is_header_done()) {
            co_return;
        }
        has_more = co_await m_socket.receive();
    }
    throw why_input_ended();
}

Async<Reply> ServerSession::answer(RequestParser& parser) {
    enter(Activity::request_and_reply);
    Body body(*this, parser);
    Reply reply;
    try {
        reply = co_await m_shared.handler(parser.take_request(), body);
    } catch (const Refusal& refusal) {
        reply = refusal_reply(refusal);
    } catch (const std::exception&) {
        reply = refusal_reply(Refusal(500, "the server failed"));
    }
    body.skip_if_unread();
    co_return reply;
}

// Closing with bytes unread would reset the connection, and many clients read no reply before they have sent all.
Async<> ServerSession::linger() {
    m_socket.end_sending();
    enter(Activity::lingering);
    const SteadyTime end = steady_now() + k_longest_linger;
    for (bool has_more = true; has_more && steady_now() < end;) {
        m_socket.consume(m_socket.input().size());
        has_more = co_await m_socket.receive();
    }
}

void ServerSession::enter(Activity activity) {
    const ServerOptions& options = m_shared.options;
    m_activity = activity;
    switch (activity) {
    case Activity::idle:
        m_socket.expect({options.idle_time});
        break;
    case Activity::reading_headers:
        m_socket.expect({options.header_time});
        break;
    case Activity::request_and_reply:
        m_socket.expect({options.stall_time, options.least_bytes_per_second});
        break;
    case Activity::lingering:
        m_socket.expect({k_linger_timeout, options.least_bytes_per_second});
        break;
    }
}

void ServerSession::enforce_deadline(SteadyTime now) {
    if (m_socket.is_overdue(now)) {
        m_socket.interrupt();
    }
}

std::optional<PacedSocket::Duration> ServerSession::idleness(SteadyTime now) const {
    const std::optional<PacedSocket::Duration> lag = m_socket.lag(now);
    return m_activity == Activity::request_and_reply && lag < k_forgivable_lag ? std::nullopt : lag;
}

void ServerSession::dismiss() {
    m_is_last_request = m_is_dismissed = true;
    m_socket.interrupt();
}

void ServerSession::stop_after_request() {
    m_is_last_request = true;
    if (m_activity == Activity::idle || m_activity == Activity::reading_headers) {
        dismiss();
    }
}

Refusal ServerSession::why_input_ended() const {
    if (m_is_dismissed) {
        return {503, "the server has no connection to spare", {}, k_busy_retry_after};
    }
    return m_socket.is_interrupted() ? Refusal(408, "the request arrived too slowly")
                                     : Refusal(400, "the request was cut short");
}

Reply ServerSession::refusal_reply(const Refusal& refusal) const {
    Reply reply = m_shared.options.refuse ? m_shared.options.refuse(refusal)
                                          : text_reply(refusal.status(), std::string(refusal.what()) + "\n");
    if (const std::optional<std::chrono::seconds> delay = refusal.retry_after()) {
        reply.response.headers.set("Retry-After", std::to_string(delay->count()));
    }
    return reply;
}

}  // namespace kernelpad::http
