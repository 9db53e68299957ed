#include "common/http/reply_sender.hpp"

#include <algorithm>
#include <ctime>

#include <boost/beast/http/status.hpp>
#include <fmt/chrono.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kernelpad::http {
namespace {

constexpr std::uint64_t k_file_piece_bytes = 128 * k_kib;

// The date is formatted at most once a second.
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

// Returns the last headers of a reply, which say how its body ends and whether the connection stays open.
std::string framing_of(bool has_body, std::optional<std::uint64_t> length, bool is_chunked, bool keeps_alive) {
    std::string lines;
    if (has_body && length) {
        lines = fmt::format("Content-Length: {}\r\n", *length);
    } else if (has_body && is_chunked) {
        lines = "Transfer-Encoding: chunked\r\n";
    }
    return lines.append(keeps_alive ? "Connection: keep-alive\r\n\r\n" : "Connection: close\r\n\r\n");
}

// Returns nothing for a stream of unknown length.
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

Async<> send_head(PacedSocket& socket, Response& response, std::string framing, bool with_body) {
    const std::string head = head_of(response) + framing;
    co_await socket.send(head, with_body ? std::string_view(response.body) : std::string_view());
    // A stream may go on for hours, so the memory of the headers is freed now.
    response.headers = Headers();
}

}  // namespace

std::string_view reason_phrase(int status) {
    return boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
}

Async<bool> send_reply(PacedSocket& socket, Reply& reply, ReplyTerms terms) {
    const bool has_body = reply.response.status != 204 && reply.response.status != 304;
    const std::optional<std::uint64_t> length = length_of(reply);
    const bool is_chunked = !length && terms.understands_chunks;
    const bool keeps_alive = terms.keeps_alive && (length || is_chunked);

    const bool sends_body = has_body && terms.wants_body;
    const bool is_at_hand = !reply.file && !reply.stream;
    co_await send_head(socket, reply.response, framing_of(has_body, length, is_chunked, keeps_alive),
                       sends_body && is_at_hand);
    if (sends_body && !is_at_hand) {
        BodyWriter writer(socket, length, is_chunked);
        if (reply.file) {
            co_await copy_file(reply.file.get(), *length, writer);
        } else {
            const PacedSocket::HangupWatch watch(socket);
            co_await reply.stream(writer);
        }
        co_await writer.finish();
    }
    co_return keeps_alive;
}

}  // namespace kernelpad::http
