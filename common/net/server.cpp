#include "common/net/server.hpp"

#include <vector>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.hpp"

namespace kernelpad::http {
namespace {

namespace wire = boost::beast::http;
using ServerTcp = asio::ip::tcp;

constexpr std::size_t k_reply_piece_bytes = 256 * k_kib;

std::string reply_head(const Response& response, std::uint64_t length, bool keeps_alive) {
    const std::string reason(wire::obsolete_reason(wire::int_to_status(response.status)));
    std::string head = fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason);
    for (const auto& [name, value] : response.headers) {
        // A line break in a header would let its text pass for further headers.
        if ((name + value).find_first_of("\r\n") == std::string::npos) {
            head += fmt::format("{}: {}\r\n", name, value);
        }
    }
    return head +
           fmt::format("Content-Length: {}\r\nConnection: {}\r\n\r\n", length, keeps_alive ? "keep-alive" : "close");
}

// One client's requests, in turn.
class ClientSession {
public:
    ClientSession(ServerTcp::socket socket, const Handler& handler, const ServerLimits& limits)
        : m_stream(std::move(socket)), m_handler(handler), m_limits(limits) {}

    Async<> run() {
        for (bool keeps_alive = true; keeps_alive;) {
            wire::request_parser<wire::string_body> parser;
            parser.header_limit(m_limits.header_bytes);
            parser.body_limit(m_limits.body_bytes);
            m_stream.expires_after(m_limits.request_time);
            boost::system::error_code code;
            co_await wire::async_read(m_stream, m_buffer, parser, asio::redirect_error(asio::use_awaitable, code));
            if (code) {
                co_await refuse(code);
                co_return;
            }
            keeps_alive = parser.keep_alive();
            const bool wants_body = parser.get().method() != wire::verb::head;
            const Reply reply = co_await answer(to_request(parser.release()));
            co_await send(reply, wants_body, keeps_alive);
        }
    }

private:
    static Request to_request(wire::request<wire::string_body> message) {
        Request request{.method = message.method() == wire::verb::head ? "GET" : std::string(message.method_string()),
                        .url = std::string(message.target()),
                        .body = std::move(message.body())};
        for (const auto& field : message) {
            request.headers.set(field.name_string(), field.value());
        }
        return request;
    }

    Async<Reply> answer(Request request) {
        try {
            co_return co_await m_handler(std::move(request));
        } catch (const std::exception&) {
            co_return text_reply(500, "The server failed.\n");
        }
    }

    Async<> refuse(boost::system::error_code code) {
        const bool is_malformed = code.category() == make_error_code(wire::error::bad_method).category() &&
                                  code != wire::error::end_of_stream && code != wire::error::partial_message;
        if (!is_malformed) {
            co_return;
        }
        const int status = code == wire::error::body_limit ? 413 : code == wire::error::header_limit ? 431 : 400;
        const Reply reply = text_reply(status, code.message() + "\n");
        co_await send(reply, true, false);

        // Closing with bytes unread would reset the connection before the client has read why.
        m_stream.socket().shutdown(ServerTcp::socket::shutdown_send);
        m_stream.expires_after(Millis(1000));
        for (std::vector<char> unwanted(k_reply_piece_bytes);;) {
            co_await m_stream.async_read_some(asio::buffer(unwanted), asio::use_awaitable);
        }
    }

    Async<> send(const Reply& reply, bool with_body, bool keeps_alive) {
        struct stat facts{};
        if (reply.file && fstat(reply.file.get(), &facts) != 0) {
            throw os_failure("read a file to send");
        }
        const std::uint64_t length = reply.file ? facts.st_size : reply.response.body.size();
        std::string piece = reply_head(reply.response, length, keeps_alive);
        co_await write(piece);
        for (std::uint64_t sent = 0; with_body && sent < length; sent += piece.size()) {
            piece = piece_of(reply, sent, std::min<std::uint64_t>(length - sent, k_reply_piece_bytes));
            co_await write(piece);
        }
    }

    static std::string piece_of(const Reply& reply, std::uint64_t offset, std::size_t size) {
        if (!reply.file) {
            return reply.response.body.substr(offset, size);
        }
        std::string piece(size, '\0');
        if (pread(reply.file.get(), piece.data(), size, static_cast<off_t>(offset)) != static_cast<ssize_t>(size)) {
            throw failure("a file changed while it was being sent");
        }
        return piece;
    }

    Async<> write(std::string_view bytes) {
        m_stream.expires_after(m_limits.stall_time);
        co_await asio::async_write(m_stream, asio::buffer(bytes), asio::use_awaitable);
    }

    boost::beast::tcp_stream m_stream;
    boost::beast::flat_buffer m_buffer;
    const Handler& m_handler;
    const ServerLimits& m_limits;
};

}  // namespace

struct Server::State {
    ServerTcp::acceptor acceptor;
    Handler handler;
    ServerLimits limits;
    std::size_t connections = 0;
    Wakeup connection_ended;

    static Async<> serve_client(std::shared_ptr<State> state, ServerTcp::socket socket) {
        try {
            socket.set_option(ServerTcp::no_delay(true));
            ClientSession session(std::move(socket), state->handler, state->limits);
            co_await session.run();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a client that leaves or stalls is no fault
        }
        state->connections -= 1;
        state->connection_ended.notify();
    }
};

Reply text_reply(int status, std::string text) {
    Reply reply{.response = {.status = status, .body = std::move(text)}};
    reply.response.headers.set("Content-Type", "text/plain; charset=utf-8");
    return reply;
}

Server::Server(const Executor& executor, const std::string& address, std::uint16_t port, Handler handler,
               ServerLimits limits) {
    try {
        ServerTcp::acceptor acceptor(executor, ServerTcp::endpoint(asio::ip::make_address(address), port));
        fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
        m_state = std::make_shared<State>(State{std::move(acceptor), std::move(handler), limits});
    } catch (const boost::system::system_error& error) {
        throw bad_input(fmt::format("cannot listen on {}:{}: {}", address, port, error.code().message()),
                        "choose another port");
    }
}

std::uint16_t Server::port() const {
    return m_state->acceptor.local_endpoint().port();
}

Async<> Server::serve() {
    while (true) {
        while (m_state->connections >= m_state->limits.connections) {
            co_await m_state->connection_ended.wait();
        }
        boost::system::error_code code;
        ServerTcp::socket socket =
            co_await m_state->acceptor.async_accept(asio::redirect_error(asio::use_awaitable, code));
        if (code) {
            // Out of descriptors, most likely, which only time can cure. If it was a cancellation, this throws.
            co_await sleep_for(Millis(100));
            continue;
        }
        m_state->connections += 1;
        spawn(m_state->acceptor.get_executor(), State::serve_client(m_state, std::move(socket)));
    }
}

}  // namespace kernelpad::http
