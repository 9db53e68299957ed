#include "common/http/reply_sender.hpp"

#include <algorithm>
#include <ctime>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/http/status.hpp>
#include <fmt/chrono.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kernelpad::http {
namespace {

constexpr std::uint64_t k_file_piece_bytes = 128 * k_kib;

// Formatted once a second.
const std::string& http_date() {
    thread_local std::time_t second = 0;
    thread_local std::string text;
    if (const std::time_t now = std::time(nullptr); now != second) {
        second = now;
        text = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(now));
    }
    return text;
}

// A line break in a header would let its text pass for further headers.
bool is_one_line(std::string_view text) {
    return std::ranges::none_of(text, [](char c) { return c == '\r' || c == '\n' || c == '\0'; });
}

std::string head_of(const Response& response) {
    std::string head;
    head.reserve(512);
    fmt::format_to(std::back_inserter(head), "HTTP/1.1 {} {}\r\nDate: {}\r\n", response.status,
                   reason_phrase(response.status), http_date());
    for (const auto& [name, value] : response.headers) {
        if (is_one_line(name) && is_one_line(value)) {
            head.append(name).append(": ").append(value).append("\r\n");
        }
    }
    return head;
}

// Nothing if only the stream's end will tell.
std::optional<std::uint64_t> length_of(const Reply& reply) {
    if (!reply.file) {
        return reply.stream ? reply.length : reply.response.body.size();
    }
    struct stat facts{};
    if (fstat(reply.file.get(), &facts) != 0) {
        throw os_failure("read a file to send");
    }
    return facts.st_size;
}

// Frames a body, and holds it to the length that was announced.
class BodyWriter final : public ReplyWriter {
public:
    BodyWriter(PacedSocket& socket, std::optional<std::uint64_t> length, bool is_chunked)
        : m_socket(socket), m_left(length), m_is_chunked(is_chunked) {}

    Async<> write(std::string_view bytes) override {
        if (m_left) {
            if (bytes.size() > *m_left) {
                throw failure("a reply is longer than it was said to be");
            }
            *m_left -= bytes.size();
        }
        if (!m_is_chunked) {
            co_await m_socket.send(bytes);
        } else if (!bytes.empty()) {
            const std::string size_line = fmt::format("{:x}\r\n", bytes.size());
            co_await m_socket.send(size_line, bytes, "\r\n");
        }
    }

    Async<> finish() {
        if (m_left > 0U) {
            throw failure("a reply is shorter than it was said to be");
        }
        co_await m_socket.send(m_is_chunked ? "0\r\n\r\n" : "");
    }

private:
    PacedSocket& m_socket;
    std::optional<std::uint64_t> m_left;
    bool m_is_chunked;
};

Async<> copy_file(int file, std::uint64_t length, ReplyWriter& writer) {
    std::string piece;
    for (std::uint64_t offset = 0; offset < length; offset += piece.size()) {
        piece.resize(std::min(length - offset, k_file_piece_bytes));
        if (pread(file, piece.data(), piece.size(), static_cast<off_t>(offset)) != std::ssize(piece)) {
            throw failure("a file changed while it was being sent");
        }
        co_await writer.write(piece);
    }
}

// Throws unless `work` came to its end.
Async<> run_until_hangup(Async<> work, PacedSocket& socket) {
    const Executor executor = co_await asio::this_coro::executor;
    auto race =
        asio::experimental::make_parallel_group(asio::co_spawn(executor, std::move(work), asio::deferred),
                                                asio::co_spawn(executor, socket.watch_for_hangup(), asio::deferred));
    auto first = race.async_wait(asio::experimental::wait_for_one(), asio::use_awaitable);
    const auto [order, work_error, hangup] = co_await std::move(first);
    if (const std::exception_ptr error = order[0] == 0 ? work_error : hangup) {
        std::rethrow_exception(error);
    }
}

}  // namespace

std::string_view reason_phrase(int status) {
    return boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
}

Async<bool> send_reply(PacedSocket& socket, Reply reply, ReplyTerms terms) {
    const bool has_body = reply.response.status != 204 && reply.response.status != 304;
    const std::optional<std::uint64_t> length = length_of(reply);
    const bool is_chunked = !length && terms.understands_chunks;
    const bool keeps_alive = terms.keeps_alive && (length || is_chunked);

    std::string head = head_of(reply.response);
    if (has_body && length) {
        fmt::format_to(std::back_inserter(head), "Content-Length: {}\r\n", *length);
    } else if (has_body && is_chunked) {
        head += "Transfer-Encoding: chunked\r\n";
    }
    head += keeps_alive ? "Connection: keep-alive\r\n\r\n" : "Connection: close\r\n\r\n";

    if (!has_body || !terms.wants_body) {
        co_await socket.send(head);
    } else if (!reply.file && !reply.stream) {
        co_await socket.send(head, reply.response.body);
    } else {
        co_await socket.send(head);
        BodyWriter writer(socket, length, is_chunked);
        if (reply.file) {
            co_await copy_file(reply.file.get(), *length, writer);
        } else {
            co_await run_until_hangup(reply.stream(writer), socket);
        }
        co_await writer.finish();
    }
    co_return keeps_alive;
}

}  // namespace kernelpad::http
