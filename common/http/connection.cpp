#include "common/http/connection.hpp"

#include <tuple>

#include <boost/asio/buffered_read_stream.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fmt/format.h>
#include <poll.h>

#include "common/base/environment.hpp"
#include "common/base/limits.hpp"
#include "common/http/network_error.hpp"

namespace kernelpad::http {
namespace {

constexpr std::size_t k_tls_buffer_bytes = 256 * k_kib;

using BufferedSocket = asio::buffered_read_stream<asio::ip::tcp::socket&>;
using Endpoints = asio::ip::tcp::resolver::results_type;

auto failing_into(boost::system::error_code& error) {
    return asio::redirect_error(asio::use_awaitable, error);
}

// getaddrinfo cannot be interrupted, so a slow one is left to finish by itself.
Async<Endpoints> look_up(const Url& peer, Millis limit) {
    struct Lookup {
        explicit Lookup(const Executor& executor) : resolver(executor) {}
        asio::ip::tcp::resolver resolver;
        boost::system::error_code error = asio::error::timed_out;
        Endpoints endpoints;
        StopSignal done;
    };
    const auto lookup = std::make_shared<Lookup>(co_await asio::this_coro::executor);
    lookup->resolver.async_resolve(peer.host, std::to_string(peer.port), asio::ip::tcp::resolver::numeric_service,
                                   [lookup](const boost::system::error_code& error, Endpoints endpoints) {
                                       lookup->error = error;
                                       lookup->endpoints = std::move(endpoints);
                                       lookup->done.request();
                                   });
    co_await lookup->done.wait(steady_now() + limit);
    if (lookup->error) {
        throw NetworkError(NetworkError::Request::not_sent,
                           fmt::format("cannot look up {}: {}", peer.host, lookup->error.message()),
                           "check the name and the network; behind a proxy, set HTTPS_PROXY");
    }
    co_return lookup->endpoints;
}

// Names the server in the handshake, and has its certificate checked against that name.
void expect_host(SSL* session, const std::string& host) {
    X509_VERIFY_PARAM* checks = SSL_get0_param(session);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    const bool is_set = address_bytes(host) ? X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()) == 1
                                            : SSL_set1_host(session, host.c_str()) == 1 &&
                                                  SSL_set_tlsext_host_name(session, host.c_str()) == 1;
    if (!is_set) {
        throw failure(fmt::format("'{}' is no name that a certificate could be checked against", host));
    }
}

// A packaged OpenSSL looks where the system that built it keeps its roots, and this system may be of another kind.
void load_system_roots(SSL_CTX* context) {
    SSL_CTX_set_default_verify_paths(context);
    std::error_code absent;
    if (get_env(X509_get_default_cert_file_env()) || fs::exists(X509_get_default_cert_dir(), absent)) {
        return;
    }
    for (const char* bundle :
         {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
        if (fs::exists(bundle, absent) && SSL_CTX_load_verify_file(context, bundle) == 1) {
            return;
        }
    }
}

}  // namespace

struct TrustStore::State {
    asio::ssl::context context{asio::ssl::context::tls_client};
    bool has_system_roots = false;
};

TrustStore::TrustStore(const std::optional<fs::path>& ca_file) : m_state(std::make_unique<State>()) {
    m_state->context.set_verify_mode(asio::ssl::verify_peer);
    SSL_CTX_set_min_proto_version(m_state->context.native_handle(), TLS1_2_VERSION);
    if (!ca_file) {
        return;
    }
    // As in curl, an authority that the user names is trusted even if another issued it.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(m_state->context.native_handle()), X509_V_FLAG_PARTIAL_CHAIN);
    const std::string pem = read_file(*ca_file, 16 * k_mib);
    boost::system::error_code error = asio::error::invalid_argument;
    if (!pem.empty()) {
        std::ignore = m_state->context.add_certificate_authority(asio::buffer(pem), error);
    }
    if (error) {
        throw bad_input(fmt::format("the CA file {} holds no PEM certificate", ca_file->native()));
    }
}

TrustStore::~TrustStore() = default;

struct Connection::State : std::enable_shared_from_this<State> {
    explicit State(const Executor& executor) : socket(executor), watchdog(executor) {}

    // Makes the step that follows fail if it has not ended in time.
    void limit_step(Millis limit) {
        step_limit = limit;
        step_deadline = steady_now() + limit;
        timed_out = false;
        // Setting a timer costs a system call, so one that will ring early is left to set itself again.
        if (!is_watched || step_deadline < watchdog.expiry()) {
            watch();
        }
    }

    void end_step() { step_deadline = k_never; }

    void watch() {
        is_watched = true;
        watchdog.expires_at(step_deadline);
        watchdog.async_wait([weak = weak_from_this()](const boost::system::error_code& cancelled) {
            if (const std::shared_ptr<State> self = weak.lock(); self && !cancelled) {
                self->check_deadline();
            }
        });
    }

    void check_deadline() {
        is_watched = false;
        if (steady_now() >= step_deadline) {
            timed_out = true;
            boost::system::error_code ignored;
            std::ignore = socket.close(ignored);
        } else if (step_deadline != k_never) {
            watch();
        }
    }

    [[nodiscard]] std::string describe(const boost::system::error_code& error) const {
        return timed_out ? fmt::format("nothing happened for {:g} s", static_cast<double>(step_limit.count()) / 1000)
                         : error.message();
    }

    [[nodiscard]] NetworkError broken(const boost::system::error_code& error) const {
        return {NetworkError::Request::may_have_arrived,
                fmt::format("the connection to {} broke: {}", peer, describe(error))};
    }

    asio::ip::tcp::socket socket;
    // Without a buffer, each TLS record would cost a system call.
    std::optional<BufferedSocket> buffered;
    std::optional<asio::ssl::stream<BufferedSocket&>> tls;
    asio::steady_timer watchdog;
    bool is_watched = false;
    Millis step_limit{};
    SteadyTime step_deadline = k_never;
    bool timed_out = false;
    std::string peer;
};

Connection::Connection(const Executor& executor) : m_state(std::make_shared<State>(executor)) {}

Connection::~Connection() = default;

Async<> Connection::connect(const Url& peer, Millis limit) {
    State& state = *m_state;
    state.peer = peer.host_header();
    const Endpoints endpoints = co_await look_up(peer, limit);
    boost::system::error_code error = asio::error::host_not_found;
    for (const auto& entry : endpoints) {
        std::ignore = state.socket.close(error);
        state.limit_step(limit);
        co_await state.socket.async_connect(entry.endpoint(), failing_into(error));
        state.end_step();
        if (!error) {
            std::ignore = state.socket.set_option(asio::ip::tcp::no_delay(true), error);
            co_return;
        }
    }
    throw NetworkError(NetworkError::Request::not_sent,
                       fmt::format("cannot connect to {}: {}", state.peer, state.describe(error)),
                       "check the address and the network; behind a proxy, set HTTPS_PROXY");
}

Async<> Connection::start_tls(TrustStore& trust, const Url& server, Millis limit) {
    boost::system::error_code error;
    if (!std::exchange(trust.m_state->has_system_roots, true)) {
        load_system_roots(trust.m_state->context.native_handle());
    }
    State& state = *m_state;
    state.peer = server.host_header();
    state.tls.emplace(state.buffered.emplace(state.socket, k_tls_buffer_bytes), trust.m_state->context);
    expect_host(state.tls->native_handle(), server.host);

    state.limit_step(limit);
    co_await state.tls->async_handshake(asio::ssl::stream_base::client, failing_into(error));
    state.end_step();
    if (const long verdict = SSL_get_verify_result(state.tls->native_handle()); verdict != X509_V_OK) {
        throw failure(
            fmt::format("the certificate of {} was refused: {}", state.peer, X509_verify_cert_error_string(verdict)),
            "if the server or a proxy uses a private authority, give its certificate with --ca-file");
    }
    if (error) {
        throw NetworkError(NetworkError::Request::not_sent,
                           fmt::format("the TLS handshake with {} failed: {}", state.peer, state.describe(error)));
    }
}

Async<> Connection::write(std::string_view bytes, Millis silence) {
    State& state = *m_state;
    while (!bytes.empty()) {
        boost::system::error_code error;
        const asio::const_buffer piece = asio::buffer(bytes);
        state.limit_step(silence);
        Async<std::size_t> step = state.tls ? state.tls->async_write_some(piece, failing_into(error))
                                            : state.socket.async_write_some(piece, failing_into(error));
        bytes.remove_prefix(co_await std::move(step));
        state.end_step();
        if (error) {
            throw state.broken(error);
        }
    }
}

Async<std::size_t> Connection::read_some(std::span<char> buffer, Millis silence) {
    State& state = *m_state;
    boost::system::error_code error;
    const asio::mutable_buffer room(buffer.data(), buffer.size());
    state.limit_step(silence);
    Async<std::size_t> step = state.tls ? state.tls->async_read_some(room, failing_into(error))
                                        : state.socket.async_read_some(room, failing_into(error));
    const std::size_t count = co_await std::move(step);
    state.end_step();
    // Many servers close without TLS's goodbye. HTTP's own framing tells whether anything is missing.
    if (error && error != asio::error::eof && error != asio::ssl::error::stream_truncated) {
        throw state.broken(error);
    }
    co_return count;
}

bool Connection::is_quiet() const {
    pollfd socket{.fd = m_state->socket.native_handle(), .events = POLLIN};
    return m_state->socket.is_open() && poll(&socket, 1, 0) == 0;
}

}  // namespace kernelpad::http
