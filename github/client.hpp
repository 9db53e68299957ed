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
    // The URL may use plain http only on loopback.
    std::string api_url;
    // The form is owner/name.
    std::string repo;
    Credentials credentials;
    http::ClientOptions network;
    // Tests set this to take the place of the network.
    std::function<Async<http::Response>(http::Request, http::BodyRouter)> transport;
    Timings timings;
    // Dispatches and blobs are spread evenly at this rate, since GitHub asks for a second between them. 0 turns pacing
    // off.
    std::size_t writes_per_minute = 60;
    // This is called with a line about each wait, retry or change of token.
    std::function<void(std::string_view)> on_notice;
};

// Counts the API's answers so far.
struct Usage {
    std::uint64_t counted = 0;
    std::uint64_t not_modified = 0;
    // This many calls are left of the hourly limit, according to the last answer.
    std::optional<std::uint64_t> remaining;
};

struct Call {
    enum class Kind {
        repeatable,  // Doing it twice does no harm.
        link,        // It is repeatable, and its 302 is the answer.
        upload,      // It is repeatable, and paced.
        once,        // It is paced, and repeated only when it is certain that GitHub did nothing.
    };

    std::string method = "GET";
    // The path is relative to the repository ("actions/runs"), or to the API root if it starts with a slash.
    std::string path;
    Purpose purpose;
    Kind kind = Kind::repeatable;
    std::string body;
    std::string etag;
    // A stop ends any wait before a try with an `interrupted` Error. A try that has begun is always completed.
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

    // Returns GitHub's final answer, which may be a refusal. Throws ApiError if there is none.
    Async<http::Response> send(Call call);
    // Makes a conditional GET. It throws ApiError for a refusal too.
    Async<std::shared_ptr<const Document>> get(std::string path, Purpose purpose);

    // Sends the request with no credentials and no retry, as the storage of artifacts needs it.
    Async<http::Response> transfer(http::Request request, http::BodyRouter route = {});

    [[nodiscard]] const ClientOptions& options() const { return m_options; }
    [[nodiscard]] const Timings& timings() const { return m_options.timings; }
    [[nodiscard]] const Usage& usage() const { return m_usage; }
    // Returns an outage, a refused token or a rate limit, if the last request shows that no other can succeed now.
    [[nodiscard]] std::optional<Error> trouble();
    // Tells whether a secondary rate limit has refused a request recently, in which case pollers should slow down.
    [[nodiscard]] bool is_throttled() const {
        return steady_now() < m_paused_until + timings().throttled_for && m_paused_until != SteadyTime();
    }
    // Returns the time by GitHub's clock, as its answers have shown it.
    [[nodiscard]] WallTime server_now() const { return wall_now() + m_clock_offset; }

    [[nodiscard]] std::string redact(std::string text) const { return m_tokens.redact(std::move(text)); }
    void notice(std::string_view text) const;
    // Reports a wait once for all calls that share it, unless it is too short to notice.
    void announce_wait(std::string_view reason, SteadyTime until);

private:
    enum class Bearer { token, app_jwt };
    struct Tries;

    Async<http::Response> send_as(Bearer bearer, Call call);
    // Waits out rate limits and pacing, and returns the credential to send.
    Async<std::string> wait_until_allowed(Bearer bearer, const Call& call);
    Async<http::Response> exchange(const Call& call, const std::string& credential);
    // Tells whether the request must be made again. Throws if it has failed for good.
    Async<bool> needs_retry(const Call& call, const http::Response& response, Tries& tries);
    bool note_rate_limit(const Call& call, const http::Response& response, Tries& tries);
    bool change_credential(Tries& tries);
    Async<> back_off(const Call& call, ApiError error, Millis least, Tries& tries);

    Async<> keep_app_token_fresh(StopSignal* stop);
    Async<> mint_app_token(StopSignal* stop);

    ClientOptions m_options;
    http::Client m_network;
    // This changes when the repository turns out to have been renamed.
    std::string m_repo_url;
    TokenPool m_tokens;
    DocumentCache m_documents;
    WallTime::duration m_clock_offset{};
    Usage m_usage;
    std::optional<Error> m_last_failure;

    // A secondary limit stops every token.
    SteadyTime m_paused_until;
    SteadyTime m_announced_until;
    SteadyTime m_next_write_at;
    // Paced calls leave in the order they came.
    Semaphore m_write_order{1};

    SteadyTime m_renew_at;
    Semaphore m_minting{1};
};

}  // namespace kernelpad::github
