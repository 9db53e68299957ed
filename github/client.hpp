#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/http/client.hpp"
#include "github/api_error.hpp"
#include "github/credentials.hpp"
#include "github/document_cache.hpp"
#include "github/timings.hpp"
#include "github/token_pool.hpp"

namespace kernelpad::github {

struct ClientOptions {
    // Plain http only for loopback.
    std::string api_url;
    // owner/name
    std::string repo;
    Credentials credentials;
    http::ClientOptions network;
    // If set, it takes the place of the network.
    std::function<Async<http::Response>(http::Request, http::BodyRouter)> transport;
    Timings timings;
    // Dispatches and blobs, spread evenly. GitHub asks for a second between them. 0 turns pacing off.
    std::size_t writes_per_minute = 60;
    // Told of waits, retries and changes of token.
    std::function<void(std::string_view)> on_notice;
};

// Answers of the API so far.
struct Usage {
    std::uint64_t counted = 0;
    std::uint64_t not_modified = 0;
    // Of the hourly limit, by the last answer.
    std::optional<std::uint64_t> remaining;
};

struct Call {
    enum class Kind {
        repeatable,  // Doing it twice does no harm.
        link,        // The same, and its 302 is the answer.
        upload,      // Repeatable, and paced.
        once,        // Paced, and repeated only when it is certain that GitHub did nothing.
    };

    std::string method = "GET";
    // Under the repository ("actions/runs"), or under the API root if it starts with a slash.
    std::string path;
    Purpose purpose;
    Kind kind = Kind::repeatable;
    std::string body;
    std::string etag;
    // Ends any wait before a try with an interrupted Error. A try that has begun is always seen through.
    StopSignal* stop = nullptr;
    // If set, it is awaited after the waits for each try, just before the request leaves.
    std::function<Async<>()> before_try;
};

// The REST API of one repository, with all that every request needs: credentials, rate limits, retries, and the
// redirects of a renamed repository. The token goes to the API root's origin and nowhere else.
class Client {
public:
    // Throws bad input.
    explicit Client(ClientOptions options);

    // Returns GitHub's last word, which may be a refusal. Throws ApiError if it did not get that far.
    Async<http::Response> send(Call call);
    // A conditional GET. Throws ApiError for a refusal too.
    Async<std::shared_ptr<const Document>> get(std::string path, Purpose purpose);

    // As it is, with no credentials and no retry: for storage.
    Async<http::Response> transfer(http::Request request, http::BodyRouter route = {});

    [[nodiscard]] const ClientOptions& options() const { return m_options; }
    [[nodiscard]] const Timings& timings() const { return m_options.timings; }
    [[nodiscard]] const Usage& usage() const { return m_usage; }
    // Why no request can succeed now, going by the last one: an outage, a refused token or a rate limit.
    [[nodiscard]] std::optional<Error> trouble();
    // A token that may only read passes every other request.
    [[nodiscard]] const std::optional<Error>& last_refused_dispatch() const { return m_refused_dispatch; }
    // A secondary limit has refused a request of late, so whoever polls should do so less.
    [[nodiscard]] bool is_wary() const {
        return steady_now() < m_paused_until + timings().wariness && m_paused_until != SteadyTime();
    }
    // By GitHub's clock, as far as its answers have shown it.
    [[nodiscard]] WallTime server_now() const { return wall_now() + m_clock_offset; }

    [[nodiscard]] std::string redact(std::string text) const { return m_tokens.redact(std::move(text)); }
    void notice(std::string_view text) const;
    // Once for all who wait together, and not for a wait too short to notice.
    void announce_wait(std::string_view reason, SteadyTime until);

private:
    enum class Bearer { token, app_jwt };
    struct Tries;

    Async<http::Response> send_as(Bearer bearer, Call call);
    // Returns the credential to send.
    Async<std::string> wait_for_turn(Bearer bearer, const Call& call);
    Async<http::Response> exchange(const Call& call, const std::string& credential);
    // Whether the request must be made again. Throws if it may not be.
    Async<bool> needs_retry(const Call& call, const http::Response& response, Tries& tries);
    bool note_rate_limit(const Call& call, const http::Response& response, Tries& tries);
    bool change_credential(Tries& tries);
    Async<> back_off(const Call& call, ApiError error, Millis least, Tries& tries);

    Async<> keep_app_token_fresh(StopSignal* stop);
    Async<> mint_app_token(StopSignal* stop);

    ClientOptions m_options;
    http::Client m_network;
    // Changes when the repository turns out to have been renamed.
    std::string m_repo_url;
    TokenPool m_tokens;
    DocumentCache m_documents;
    WallTime::duration m_clock_offset{};
    Usage m_usage;
    std::optional<Error> m_last_failure;
    std::optional<Error> m_refused_dispatch;

    // A secondary limit stops every token.
    SteadyTime m_paused_until;
    SteadyTime m_announced_until;
    SteadyTime m_next_write_at;
    // Paced calls leave in the order they came.
    Semaphore m_write_line{1};

    SteadyTime m_renew_at;
    Semaphore m_minting{1};
};

}  // namespace kernelpad::github
