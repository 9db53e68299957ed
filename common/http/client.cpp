#include "common/http/client.hpp"

#include <algorithm>
#include <limits>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/base/version.hpp"
#include "common/text/text.hpp"

namespace kernelpad::http {
namespace {

constexpr std::size_t k_answer_header_bytes = 64 * k_kib;
constexpr std::size_t k_read_bytes = 256 * k_kib;
// Servers drop idle connections. A GET that meets one is simply sent again; the fate of any other request would be
// in doubt, so it takes only a connection that was in use a moment ago.
constexpr Millis k_longest_idle_for_get = std::chrono::seconds(50);
constexpr Millis k_longest_idle_for_others = std::chrono::seconds(2);

// This body type makes Beast hand the bytes over as they arrive.
struct SinkBody {
    using value_type = BodySink;

    class reader {  // NOLINT(*-naming): Beast's name
    public:
        template <typename Head>
        reader(Head& /*head*/, BodySink& sink) : m_sink(sink) {}

        static void init(const boost::optional<std::uint64_t>& /*length*/, boost::system::error_code& error) {
            error.clear();
        }

        std::size_t put(const asio::const_buffer& bytes, boost::system::error_code& error) {
            error.clear();
            m_sink({static_cast<const char*>(bytes.data()), bytes.size()});
            return bytes.size();
        }

        static void finish(boost::system::error_code& error) { error.clear(); }

    private:
        BodySink& m_sink;
    };
};

std::string request_head(const Request& request, const Url& url) {
    const bool is_tunnel = request.method == "CONNECT";
    Headers headers;
    headers.set("Host", is_tunnel ? url.authority() : url.host_header());
    headers.set("User-Agent", fmt::format("kernelpad/{}", version()));
    if (!is_tunnel && (request.method != "GET" || !request.body.empty())) {
        headers.set("Content-Length", std::to_string(request.body.size()));
    }
    for (const auto& [name, value] : request.headers) {
        headers.set(name, value);
    }

    std::string head = fmt::format("{} {} HTTP/1.1\r\n", request.method, is_tunnel ? url.authority() : url.target);
    for (const auto& [name, value] : headers) {
        if ((name + value).find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
            throw failure(fmt::format("the {} header would hold a line break", name));
        }
        head += fmt::format("{}: {}\r\n", name, value);
    }
    return head + "\r\n";
}

// Sends one request on a connection and reads its answer.
class RoundTrip {
public:
    RoundTrip(Connection& connection, const Url& url, const ClientOptions& options)
        : m_connection(connection), m_url(url), m_options(options) {}

    Async<Response> perform(const Request& request, const BodyRouter& route) {
        co_await m_connection.write(request_head(request, m_url), m_options.silence_limit);
        co_await m_connection.write(request.body, m_options.silence_limit);

        m_deadline = steady_now() + m_options.answer_limit;
        Response response = co_await read_head(request.method == "HEAD" || request.method == "CONNECT");
        BodySink sink = route ? route(response) : BodySink();
        if (sink) {
            m_deadline = k_never;
        } else {
            sink = [&](std::string_view bytes) { append_within_limit(response.body, bytes); };
        }
        m_parser->get().body() = std::move(sink);
        while (!m_parser->is_done()) {
            co_await parse_some();
        }
        co_return response;
    }

    [[nodiscard]] bool has_heard_anything() const { return m_has_heard; }
    [[nodiscard]] bool leaves_connection_usable() const { return m_parser->keep_alive() && m_buffer.size() == 0; }

private:
    Async<Response> read_head(bool expects_no_body) {
        // An interim answer, such as 103, is followed by another.
        while (!m_parser || m_parser->get().result_int() < 200) {
            m_parser.emplace();
            m_parser->header_limit(k_answer_header_bytes);
            m_parser->body_limit(std::numeric_limits<std::uint64_t>::max());
            m_parser->skip(expects_no_body);
            while (!m_parser->is_header_done()) {
                co_await parse_some();
            }
        }
        Response head{.status = static_cast<int>(m_parser->get().result_int())};
        for (const auto& field : m_parser->get()) {
            head.headers.set(field.name_string(), field.value());
        }
        co_return head;
    }

    Async<> parse_some() {
        if (steady_now() > m_deadline) {
            throw bad_answer("took too long");
        }
        boost::system::error_code error = boost::beast::http::error::need_more;
        if (m_buffer.size() > 0) {
            m_buffer.consume(m_parser->put(m_buffer.data(), error));
        }
        if (error == boost::beast::http::error::need_more) {
            co_await read_more();
        } else if (error) {
            throw bad_answer("is not HTTP: " + error.message());
        }
    }

    Async<> read_more() {
        // Only a chunk's header or trailer that never ends can pile up here.
        if (m_buffer.size() > k_answer_header_bytes) {
            throw bad_answer("is not HTTP: a line has no end");
        }
        const asio::mutable_buffer room = m_buffer.prepare(k_read_bytes);
        const std::span<char> bytes(static_cast<char*>(room.data()), room.size());
        const std::size_t count = co_await m_connection.read_some(bytes, m_options.silence_limit);
        m_buffer.commit(count);
        if (count > 0) {
            m_has_heard = true;
            co_return;
        }
        if (!m_parser->is_header_done()) {
            throw bad_answer("never came: the connection was closed");
        }
        boost::system::error_code error;
        m_parser->put_eof(error);
        if (error) {
            throw bad_answer("was cut short");
        }
    }

    void append_within_limit(std::string& body, std::string_view bytes) const {
        if (body.size() + bytes.size() > m_options.body_limit) {
            throw failure(fmt::format("the answer of {} is larger than {}", m_url.host_header(),
                                      format_bytes(m_options.body_limit)));
        }
        body.append(bytes);
    }

    [[nodiscard]] NetworkError bad_answer(std::string_view problem) const {
        return {NetworkError::Request::may_have_arrived,
                fmt::format("the answer of {} {}", m_url.host_header(), problem)};
    }

    Connection& m_connection;
    const Url& m_url;
    const ClientOptions& m_options;
    boost::beast::flat_buffer m_buffer;
    std::optional<boost::beast::http::response_parser<SinkBody>> m_parser;
    SteadyTime m_deadline = k_never;
    bool m_has_heard = false;
};

}  // namespace

Client::Client(ClientOptions options)
    : m_options(std::move(options)), m_trust(m_options.ca_file), m_permits(m_options.concurrent_requests) {}

Async<Response> Client::send(Request request, BodyRouter route) {
    const std::optional<Url> url = parse_url(request.url);
    if (!url) {
        throw failure("cannot send a request to something that is no http or https URL");
    }
    const Semaphore::Permit permit = co_await m_permits.acquire();

    const bool is_get = request.method == "GET";
    std::unique_ptr<Connection> connection =
        take_idle(*url, is_get ? k_longest_idle_for_get : k_longest_idle_for_others);
    while (true) {
        const bool may_repeat = is_get && connection != nullptr;
        if (!connection) {
            connection = co_await open(*url);
        }
        RoundTrip trip(*connection, *url, m_options);
        try {
            Response response = co_await trip.perform(request, route);
            if (trip.leaves_connection_usable()) {
                m_idle.push_back({url->origin(), std::move(connection), steady_now()});
            }
            co_return response;
        } catch (const NetworkError&) {
            if (!may_repeat || trip.has_heard_anything()) {
                throw;
            }
        }
        connection.reset();
    }
}

std::unique_ptr<Connection> Client::take_idle(const Url& url, Millis longest_idle) {
    const SteadyTime now = steady_now();
    std::erase_if(m_idle, [now](const Idle& idle) {
        return now - idle.since > k_longest_idle_for_get || !idle.connection->is_quiet();
    });
    const std::string origin = url.origin();
    const auto newest = std::ranges::find(m_idle.rbegin(), m_idle.rend(), origin, &Idle::origin);
    if (newest == m_idle.rend() || now - newest->since > longest_idle) {
        return nullptr;
    }
    std::unique_ptr<Connection> connection = std::move(newest->connection);
    m_idle.erase(std::next(newest).base());
    return connection;
}

Async<std::unique_ptr<Connection>> Client::open(const Url& url) {
    auto connection = std::make_unique<Connection>(co_await asio::this_coro::executor);
    if (m_options.proxy.serves(url)) {
        co_await open_tunnel(*connection, url);
    } else {
        co_await connection->connect(url, m_options.connect_limit);
    }
    if (url.is_secure) {
        co_await connection->start_tls(m_trust, url, m_options.connect_limit);
    }
    co_return connection;
}

Async<> Client::open_tunnel(Connection& connection, const Url& url) {
    const Url& proxy = *m_options.proxy.url;
    const std::string hint = "check HTTPS_PROXY, or name the host in NO_PROXY";
    Request request{.method = "CONNECT"};
    if (!proxy.userinfo.empty()) {
        request.headers.set("Proxy-Authorization", "Basic " + base64_encode(proxy.userinfo));
    }
    Response response;
    try {
        co_await connection.connect(proxy, m_options.connect_limit);
        RoundTrip trip(connection, url, m_options);
        const BodyRouter into_memory;
        response = co_await trip.perform(request, into_memory);
    } catch (const NetworkError& error) {
        throw NetworkError(NetworkError::Request::not_sent, fmt::format("through the proxy: {}", error.what()), hint);
    }
    if (response.is_success()) {
        co_return;
    }
    const std::string message = fmt::format("the proxy {} answered {} when asked for a tunnel to {}", proxy.authority(),
                                            response.status, url.authority());
    if (response.status >= 500) {
        throw NetworkError(NetworkError::Request::not_sent, message, hint);
    }
    throw failure(message, response.status == 407 ? "put the proxy's user and password in HTTPS_PROXY" : hint);
}

}  // namespace kernelpad::http
