#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>

#include "common/async/async.hpp"

namespace kernelpad::http {

// This is the server's end of a connection. It keeps account of how far the client lags: time spent waiting for it adds
// to the lag, and the bytes that it moves pay the lag off. So one rule catches both a stall and a trickle, and the time
// that a handler takes is never held against the client. It has no timer; its owner asks is_overdue() now and then.
class PacedSocket {
public:
    using Duration = SteadyTime::duration;

    struct Pace {
        // A client that lags by more than this is overdue.
        Millis longest_lag{};
        // Without a rate, the bytes that the client moves do not reduce its lag.
        std::optional<std::uint64_t> bytes_per_second;
    };

    explicit PacedSocket(asio::ip::tcp::socket socket);

    // Sets the pace that the client must keep from now on, and forgets its lag.
    void expect(Pace pace);
    // Returns nothing unless a transfer is waiting for the client.
    [[nodiscard]] std::optional<Duration> lag(SteadyTime now) const;
    [[nodiscard]] bool is_overdue(SteadyTime now) const { return lag(now) > m_pace.longest_lag; }

    // Adds to input(). Returns false if the client has no more to send, or after interrupt().
    Async<bool> receive();
    [[nodiscard]] std::string_view input() const;
    void consume(std::size_t bytes) { m_input.consume(bytes); }

    // Sends all three parts, in one write if they fit. Throws if the client has left, or after interrupt().
    Async<> send(std::string_view first, std::string_view second = {}, std::string_view third = {});
    void end_sending();

    // This signal cancels the coroutine that serves the connection.
    [[nodiscard]] asio::cancellation_signal& cancellation() { return m_cancellation; }

    // Cancels that coroutine if the client hangs up while this lives. No transfer may outlast it.
    class HangupWatch {
    public:
        explicit HangupWatch(PacedSocket& socket);
        HangupWatch(const HangupWatch&) = delete;
        HangupWatch& operator=(const HangupWatch&) = delete;
        ~HangupWatch();

    private:
        struct Watched;
        std::shared_ptr<Watched> m_watched;
    };

    // Fails every transfer until the next expect().
    void interrupt();
    [[nodiscard]] bool is_interrupted() const { return m_is_interrupted; }
    // Closes the connection with a reset, which no client takes for the end of a reply.
    void cut();

private:
    void account_for(std::size_t bytes);

    asio::ip::tcp::socket m_socket;
    asio::cancellation_signal m_cancellation;
    boost::beast::flat_buffer m_input;
    std::size_t m_read_size = 0;
    Pace m_pace;
    Duration m_lag{};
    std::optional<SteadyTime> m_waiting_since;
    bool m_is_interrupted = false;
};

}  // namespace kernelpad::http
