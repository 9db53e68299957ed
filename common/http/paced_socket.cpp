#include "common/http/paced_socket.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"

namespace kernelpad::http {
namespace {

// The buffer grows only while the client fills it, so that thousands who wait cost little.
constexpr std::size_t k_smallest_read_bytes = k_kib;
constexpr std::size_t k_largest_read_bytes = 64 * k_kib;

// Left to itself the kernel queues megabytes for a slow reader, and hides its progress for as long as those take.
constexpr int k_unsent_bytes = 128 * k_kib;

}  // namespace

struct PacedSocket::HangupWatch::Watched {
    explicit Watched(PacedSocket& watched) : socket(watched) {}

    PacedSocket& socket;
    char next = 0;
    bool is_over = false;
};

PacedSocket::PacedSocket(asio::ip::tcp::socket socket) : m_socket(std::move(socket)) {
    boost::system::error_code ignored;
    std::ignore = m_socket.set_option(asio::ip::tcp::no_delay(true), ignored);
    setsockopt(m_socket.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &k_unsent_bytes, sizeof k_unsent_bytes);
}

void PacedSocket::expect(Pace pace) {
    m_pace = pace;
    m_lag = {};
    m_is_interrupted = false;
    m_read_size = k_smallest_read_bytes;
    if (m_input.size() == 0 && m_input.capacity() > k_smallest_read_bytes) {
        m_input.shrink_to_fit();
    }
}

std::optional<PacedSocket::Duration> PacedSocket::lag(SteadyTime now) const {
    return m_waiting_since ? std::optional(m_lag + (now - *m_waiting_since)) : std::nullopt;
}

void PacedSocket::account_for(std::size_t bytes) {
    m_lag += steady_now() - *std::exchange(m_waiting_since, std::nullopt);
    if (m_pace.bytes_per_second) {
        const Duration earned = Duration(std::chrono::seconds(1)) * std::int64_t(bytes) / *m_pace.bytes_per_second;
        m_lag -= std::min(m_lag, earned);
    }
}

Async<bool> PacedSocket::receive() {
    if (m_is_interrupted) {
        co_return false;
    }
    boost::system::error_code code;
    m_waiting_since = steady_now();
    const std::size_t size = co_await m_socket.async_read_some(m_input.prepare(m_read_size),
                                                               asio::redirect_error(asio::use_awaitable, code));
    account_for(size);
    m_input.commit(size);
    if (size == m_read_size) {
        m_read_size = std::min(2 * m_read_size, k_largest_read_bytes);
    }
    co_return !code && !m_is_interrupted;
}

std::string_view PacedSocket::input() const {
    return {static_cast<const char*>(m_input.data().data()), m_input.size()};
}

Async<> PacedSocket::send(std::string_view first, std::string_view second, std::string_view third) {
    std::array<asio::const_buffer, 3> pieces{asio::buffer(first), asio::buffer(second), asio::buffer(third)};
    while (asio::buffer_size(pieces) > 0) {
        boost::system::error_code code;
        m_waiting_since = steady_now();
        std::size_t size = co_await m_socket.async_write_some(pieces, asio::redirect_error(asio::use_awaitable, code));
        account_for(size);
        if (code || m_is_interrupted) {
            throw failure("the client has left, or takes the reply too slowly");
        }
        for (asio::const_buffer& piece : pieces) {
            const std::size_t sent = std::min(size, piece.size());
            piece += sent;
            size -= sent;
        }
    }
}

void PacedSocket::end_sending() {
    boost::system::error_code ignored;
    std::ignore = m_socket.shutdown(asio::ip::tcp::socket::shutdown_send, ignored);
}

PacedSocket::HangupWatch::HangupWatch(PacedSocket& socket) : m_watched(std::make_shared<Watched>(socket)) {
    if (socket.m_input.size() == 0) {
        socket.m_input.shrink_to_fit();
    }
    // The client's next request hides the end of the input. A write will then tell if it has left.
    socket.m_socket.async_receive(asio::buffer(&m_watched->next, 1), asio::ip::tcp::socket::message_peek,
                                  [watched = m_watched](const boost::system::error_code& code, std::size_t /*size*/) {
                                      if (code && !watched->is_over) {
                                          watched->socket.m_cancellation.emit(asio::cancellation_type::terminal);
                                      }
                                  });
}

PacedSocket::HangupWatch::~HangupWatch() {
    m_watched->is_over = true;
    boost::system::error_code ignored;
    std::ignore = m_watched->socket.m_socket.cancel(ignored);
}

void PacedSocket::interrupt() {
    m_is_interrupted = true;
    boost::system::error_code ignored;
    std::ignore = m_socket.cancel(ignored);
}

void PacedSocket::cut() {
    boost::system::error_code ignored;
    std::ignore = m_socket.set_option(asio::socket_base::linger(true, 0), ignored);
    std::ignore = m_socket.close(ignored);
}

}  // namespace kernelpad::http
