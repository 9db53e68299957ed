#include "common/http/server.hpp"

#include <algorithm>
#include <cerrno>
#include <list>
#include <tuple>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include "common/http/server_session.hpp"

namespace kernelpad::http {
namespace {

// One sweep over all connections costs far less than a timer for each read and write.
constexpr Millis k_sweep_interval{200};
// After this many new connections, the existing ones are served again.
constexpr int k_accepts_at_once = 16;

}  // namespace

struct Server::State : std::enable_shared_from_this<State> {
    struct Client;
    using Clients = std::list<Client>;
    struct Client {
        Client(asio::ip::tcp::socket socket, ServerSession::Shared& shared, Clients& first_list)
            : session(std::move(socket), shared), list(&first_list) {}

        ServerSession session;
        Clients* list;
    };

    State(asio::ip::tcp::acceptor listening, Handler handler, ServerOptions options)
        : acceptor(std::move(listening)),
          endpoint(acceptor.local_endpoint()),
          shared{std::move(handler), std::move(options)} {}

    // Returns false if the process is out of descriptors or memory.
    bool accept_waiting() {
        for (int count = 0; count < k_accepts_at_once; ++count) {
            // Asio's own accept would leave a moment in which a new child process inherits the socket.
            Descriptor accepted(accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_CLOEXEC));
            if (!accepted) {
                return errno == EAGAIN || errno == ECONNABORTED;
            }
            asio::ip::tcp::socket socket(acceptor.get_executor());
            boost::system::error_code code;
            if (socket.assign(endpoint.protocol(), accepted.get(), code)) {
                return false;
            }
            std::ignore = accepted.release();
            admit(std::move(socket));
        }
        return true;
    }

    void admit(asio::ip::tcp::socket socket) {
        const bool has_room = served.size() < shared.options.connections || dismiss_idlest();
        const auto client = served.emplace(served.end(), std::move(socket), shared, served);
        if (!has_room) {
            dismiss(client);
        }
        const auto on_end = [self = shared_from_this(), client](const std::exception_ptr& /*none*/) {
            client->list->erase(client);
            self->client_left.notify();
        };
        asio::co_spawn(acceptor.get_executor(), client->session.run(),
                       asio::bind_cancellation_slot(client->session.cancellation().slot(), on_end));
        if (!std::exchange(is_sweeping, true)) {
            spawn(acceptor.get_executor(), sweep(shared_from_this()));
        }
    }

    bool dismiss_idlest() {
        const SteadyTime now = steady_now();
        const auto idleness = [now](const Client& client) { return client.session.idleness(now); };
        const auto idlest = std::ranges::max_element(served, {}, idleness);
        if (idlest == served.end() || !idleness(*idlest)) {
            return false;
        }
        dismiss(idlest);
        return true;
    }

    void dismiss(Clients::iterator client) {
        client->session.dismiss();
        move_to(dismissed, client);
        if (dismissed.size() > k_most_dismissed) {
            cut_first(dismissed);
        }
    }

    void cut_first(Clients& clients) {
        clients.front().session.cut();
        clients.front().session.cancellation().emit(asio::cancellation_type::terminal);
        move_to(unwinding, clients.begin());
    }

    static void move_to(Clients& list, Clients::iterator client) {
        list.splice(list.end(), *std::exchange(client->list, &list), client);
    }

    [[nodiscard]] bool has_clients() const { return !served.empty() || !dismissed.empty() || !unwinding.empty(); }

    Async<> until_all_have_left(SteadyTime deadline) {
        while (has_clients() && steady_now() < deadline) {
            co_await client_left.wait(deadline);
        }
    }

    static Async<> sweep(std::shared_ptr<State> state) {
        while (state->has_clients()) {
            co_await sleep_for(k_sweep_interval);
            const SteadyTime now = steady_now();
            for (Clients* clients : {&state->served, &state->dismissed}) {
                for (Client& client : *clients) {
                    client.session.enforce_deadline(now);
                }
            }
        }
        state->is_sweeping = false;
    }

    asio::ip::tcp::acceptor acceptor;
    asio::ip::tcp::endpoint endpoint;
    ServerSession::Shared shared;
    // A client is in one of these, and only ever moves down. Those in the last have no socket any more.
    Clients served;
    Clients dismissed;
    Clients unwinding;
    Wakeup client_left;
    bool is_sweeping = false;
};

Reply text_reply(int status, std::string text) {
    Reply reply{.response = {.status = status, .body = std::move(text)}};
    reply.response.headers.set("Content-Type", "text/plain; charset=utf-8");
    return reply;
}

Server::Server(const Executor& executor, const std::string& address, std::uint16_t port, Handler handler,
               ServerOptions options) {
    try {
        asio::ip::tcp::acceptor acceptor(executor, asio::ip::tcp::endpoint(asio::ip::make_address(address), port));
        fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
        acceptor.non_blocking(true);
        m_state = std::make_shared<State>(std::move(acceptor), std::move(handler), std::move(options));
    } catch (const boost::system::system_error& error) {
        throw bad_input(fmt::format("cannot listen on {}:{}: {}", address, port, error.code().message()),
                        "choose another port");
    }
}

std::uint16_t Server::port() const {
    return m_state->endpoint.port();
}

std::size_t Server::open_connections() const {
    return m_state->served.size();
}

Async<> Server::serve() {
    while (true) {
        co_await m_state->acceptor.async_wait(asio::socket_base::wait_read, asio::use_awaitable);
        if (!m_state->accept_waiting()) {
            m_state->dismiss_idlest();
            co_await sleep_for(Millis(10));
        }
    }
}

Async<> Server::drain(SteadyTime deadline) {
    State& state = *m_state;
    state.acceptor.close();
    for (State::Client& client : state.served) {
        client.session.stop_after_request();
    }
    co_await state.until_all_have_left(deadline);
    for (State::Clients* clients : {&state.served, &state.dismissed}) {
        while (!clients->empty()) {
            state.cut_first(*clients);
        }
    }
    co_await state.until_all_have_left(k_never);
}

}  // namespace kernelpad::http
