#include "github/client.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "github/retry.hpp"

namespace kernelpad::github {
namespace {

constexpr int k_most_failures = 6;
constexpr int k_most_rate_limits = 8;
constexpr int k_most_api_redirects = 5;
constexpr SteadyTime::duration k_pacing_window = std::chrono::minutes(1);
constexpr Millis k_app_token_margin = std::chrono::minutes(5);

std::string checked_api_root(std::string root) {
    root.erase(root.find_last_not_of('/') + 1);
    const std::optional<http::Url> url = http::parse_url(root);
    if (!url || !url->userinfo.empty() || contains(url->target, "?")) {
        throw bad_input("the API root is no plain https URL", "Enterprise Server's is https://HOST/api/v3");
    }
    if (!url->is_secure && !url->is_loopback()) {
        throw bad_input(fmt::format("the API root {} is not https, so the token would travel in the clear", root));
    }
    return root;
}

bool is_paced(const Call& call) {
    return call.kind == Call::Kind::once || call.kind == Call::Kind::upload;
}

bool is_redirect_to_follow(const Call& call, int status) {
    return status == 301 || status == 307 || status == 308 ||
           (status == 302 && call.kind != Call::Kind::link && call.method == "GET");
}

// Returns a failure that any other request would have met too.
std::optional<Error> general_failure(const http::Response& response) {
    if (response.status == 401) {
        return Error(ErrorKind::unavailable, fmt::format("GitHub refuses the token: {}", message_of(response)));
    }
    return response.status >= 500 ? std::optional(Error(ErrorKind::unavailable, describe_answer(response)))
                                  : std::nullopt;
}

Async<> pause(const Call& call, SteadyTime until) {
    co_await sleep_until(until, call.stop);
    if (call.stop != nullptr && call.stop->is_requested()) {
        throw Error(ErrorKind::interrupted, fmt::format("it was still waiting to {}", call.purpose.action));
    }
}

}  // namespace

// The history of one call.
struct Client::Tries {
    Bearer bearer = Bearer::token;
    std::string credential;
    int failures = 0;
    int rate_limits = 0;
    bool has_renewed = false;
};

Client::Client(ClientOptions options)
    : m_options(std::move(options)), m_network(m_options.network), m_tokens(m_options.credentials.tokens) {
    m_options.api_url = checked_api_root(m_options.api_url);
    m_repo_url = fmt::format("{}/repos/{}", m_options.api_url, m_options.repo);
}

Async<http::Response> Client::send(Call call) {
    return send_as(Bearer::token, std::move(call));
}

Async<http::Response> Client::transfer(http::Request request, http::BodyRouter route) {
    return m_options.transport ? m_options.transport(std::move(request), std::move(route))
                               : m_network.send(std::move(request), std::move(route));
}

Async<std::shared_ptr<const Document>> Client::get(std::string path, Purpose purpose) {
    const std::shared_ptr<const PackedDocument> known = m_documents.find(path);
    Call call{.path = path, .purpose = purpose, .etag = known ? known->etag() : ""};
    const http::Response response = co_await send(std::move(call));
    if (response.status == 304 && known) {
        co_return std::make_shared<Document>(known->unpack());
    }
    auto document = std::make_shared<Document>();
    document->body = json_body(response, purpose);
    document->has_next_page = contains(response.headers.text("Link"), R"(rel="next")");
    if (const std::string_view etag = response.headers.text("ETag"); !etag.empty()) {
        auto packed = std::make_shared<PackedDocument>(response.body, document->has_next_page, etag);
        const std::uint64_t bytes = packed->bytes();
        m_documents.store(path, std::move(packed), bytes);
    }
    co_return document;
}

std::optional<Error> Client::trouble() {
    const SteadyTime limited_until = std::max(m_paused_until, m_tokens.pick().spent_until);
    if (limited_until > steady_now()) {
        const auto minutes = std::chrono::ceil<std::chrono::minutes>(limited_until - steady_now()).count();
        return Error(ErrorKind::unavailable, fmt::format("GitHub's rate limit holds for up to {} min", minutes));
    }
    return m_last_failure;
}

void Client::notice(std::string_view text) const {
    if (m_options.on_notice) {
        m_options.on_notice(text);
    }
}

Async<http::Response> Client::send_as(Bearer bearer, Call call) {
    Tries tries{.bearer = bearer};
    while (true) {
        tries.credential = co_await wait_until_allowed(bearer, call);
        if (call.before_try) {
            co_await call.before_try();
        }
        std::optional<ApiError> no_answer;
        try {
            http::Response response = co_await exchange(call, tries.credential);
            m_last_failure = general_failure(response);
            if (!co_await needs_retry(call, response, tries)) {
                co_return response;
            }
        } catch (const http::NetworkError& error) {
            const bool is_in_doubt = call.kind == Call::Kind::once && error.may_have_arrived();
            no_answer.emplace(is_in_doubt ? ApiError::Cause::in_doubt : ApiError::Cause::unavailable, 0, error.what(),
                              error.hint());
        }
        if (no_answer) {
            co_await back_off(call, *no_answer, Millis(0), tries);
        }
    }
}

Async<std::string> Client::wait_until_allowed(Bearer bearer, const Call& call) {
    const std::size_t most_writes = is_paced(call) ? m_options.writes_per_minute : 0;
    Semaphore::Permit first_to_write;
    if (most_writes > 0) {
        co_await run_until(store_result(m_write_order.acquire(), first_to_write), k_never, call.stop);
    }
    while (true) {
        if (bearer == Bearer::token && m_options.credentials.app) {
            co_await keep_app_token_fresh(call.stop);
        }
        const TokenPool::Token& token = m_tokens.pick();
        const SteadyTime now = steady_now();
        const SteadyTime limited_until = std::max(m_paused_until, bearer == Bearer::token ? token.spent_until : now);
        const SteadyTime paced_until = most_writes > 0 ? m_next_write_at : now;

        if (limited_until > now + timings().longest_rate_limit) {
            const auto minutes = std::chrono::ceil<std::chrono::minutes>(limited_until - now).count();
            throw ApiError(
                ApiError::Cause::unavailable, 429,
                fmt::format("cannot {}: GitHub's rate limit holds for {} more minutes", call.purpose.action, minutes));
        }
        if (limited_until > now) {
            announce_wait(m_paused_until > now ? "GitHub's secondary rate limit was hit"
                                               : "GitHub's hourly rate limit is used up",
                          limited_until);
        } else if (paced_until <= now && (call.stop == nullptr || !call.stop->is_requested())) {
            if (most_writes > 0) {
                m_next_write_at = now + (k_pacing_window / static_cast<std::int64_t>(most_writes));
            }
            co_return bearer == Bearer::token ? token.value : app_jwt(*m_options.credentials.app, server_now());
        }
        co_await pause(call, std::max(limited_until, paced_until));
    }
}

Async<http::Response> Client::exchange(const Call& call, const std::string& credential) {
    const bool is_under_repo = !call.path.starts_with('/');
    const std::string tail = is_under_repo && !call.path.empty() ? "/" + call.path : call.path;
    http::Request request{
        .method = call.method, .url = (is_under_repo ? m_repo_url : m_options.api_url) + tail, .body = call.body};
    request.headers.set("Accept", "application/vnd.github+json");
    // The newer version is refused by every Enterprise Server before 3.21.
    request.headers.set("X-GitHub-Api-Version", "2022-11-28");
    if (!credential.empty()) {
        request.headers.set("Authorization", "Bearer " + credential);
    }
    if (!call.etag.empty()) {
        request.headers.set("If-None-Match", call.etag);
    }
    if (!call.body.empty()) {
        request.headers.set("Content-Type", "application/json");
    }

    const http::Url root = *http::parse_url(m_options.api_url);
    for (int redirects = 0;; ++redirects) {
        http::Response response = co_await transfer(request);
        m_clock_offset = server_time(response) - wall_now();
        ++(response.status == 304 ? m_usage.not_modified : m_usage.counted);
        if (const auto remaining = parse_number<std::uint64_t>(response.headers.text("X-RateLimit-Remaining"))) {
            m_usage.remaining = remaining;
        }
        if (!response.is_success()) {
            response.body = redact(std::move(response.body));
        }
        const std::string location = http::resolve_location(root, response.headers.text("Location"));
        const std::optional<http::Url> next = http::parse_url(location);
        if (!is_redirect_to_follow(call, response.status) || !response.headers.find("Location") || !next ||
            next->origin() != root.origin() || redirects == k_most_api_redirects) {
            co_return response;
        }
        // A renamed repository redirects every request, and each redirect counts against the rate limit.
        const std::string path = location.substr(0, location.find('?'));
        const std::string_view path_tail = std::string_view(tail).substr(0, tail.find('?'));
        if (is_under_repo && response.status != 302 && path.ends_with(path_tail)) {
            m_repo_url = path.substr(0, path.size() - path_tail.size());
        }
        request.url = contains(location, "?") ? location : location + tail.substr(path_tail.size());
    }
}

Async<bool> Client::needs_retry(const Call& call, const http::Response& response, Tries& tries) {
    if (note_rate_limit(call, response, tries)) {
        co_return true;
    }
    if (response.status >= 500 || response.status == 408) {
        const ApiError error(call.kind == Call::Kind::once ? ApiError::Cause::in_doubt : ApiError::Cause::unavailable,
                             response.status, describe_answer(response), "try again later");
        co_await back_off(call, error, retry_after(response).value_or(Millis(0)), tries);
        co_return true;
    }
    co_return response.status == 401 && change_credential(tries);
}

// Tells whether a rate limit refused the request, and records the wait. The next try of any call then waits.
bool Client::note_rate_limit(const Call& call, const http::Response& response, Tries& tries) {
    const std::optional<Millis> refill = hourly_limit_wait(response);
    if (refill) {
        m_tokens.mark_spent(tries.credential, steady_now() + *refill);
    }
    const bool is_secondary = is_secondary_limit(response);
    const bool is_primary = refill && (response.status == 403 || response.status == 429);
    if (!is_primary && !is_secondary) {
        return false;
    }
    if (is_secondary || tries.bearer == Bearer::app_jwt) {
        const Millis unstated = timings().unstated_rate_limit * (1 << std::min(tries.rate_limits, 4));
        const Millis wait = retry_after(response).value_or(refill.value_or(unstated));
        m_paused_until = std::max(m_paused_until, steady_now() + std::max(wait, timings().first_retry));
    }
    if (++tries.rate_limits == k_most_rate_limits) {
        throw ApiError(ApiError::Cause::unavailable, response.status,
                       fmt::format("cannot {}: {}", call.purpose.action, describe_answer(response)),
                       "something else is using up this account's rate limit");
    }
    return true;
}

// After a 401, moves on to another credential. Returns false if there is none.
bool Client::change_credential(Tries& tries) {
    if (tries.bearer == Bearer::app_jwt) {
        return false;
    }
    const bool was_current = m_tokens.pick().value == tries.credential;
    if (m_options.credentials.app) {
        if (was_current) {
            m_renew_at = {};
        }
        return !std::exchange(tries.has_renewed, true);
    }
    const bool has_other = m_tokens.fall_back_from(tries.credential);
    if (has_other && was_current) {
        notice("GitHub refused the token; going on with the other one");
    }
    return has_other;
}

// Waits before the next try, or throws `error` if there is to be none.
Async<> Client::back_off(const Call& call, ApiError error, Millis least, Tries& tries) {
    // The failure is recorded here, because a request that the caller cancelled never gets this far.
    if (error.status() == 0) {
        m_last_failure.emplace(ErrorKind::unavailable, fmt::format("GitHub cannot be reached: {}", error.what()));
    }
    if (error.cause() == ApiError::Cause::in_doubt) {
        throw ApiError(error);
    }
    if (++tries.failures == k_most_failures || least > timings().longest_rate_limit) {
        throw ApiError(error.cause(), error.status(), fmt::format("cannot {}: {}", call.purpose.action, error.what()),
                       error.hint());
    }
    const SteadyTime until = steady_now() + std::max(least, backoff(timings(), tries.failures));
    announce_wait(error.what(), until);
    co_await pause(call, until);
}

void Client::announce_wait(std::string_view reason, SteadyTime until) {
    constexpr Millis noticeable{900};
    if (until > std::max(steady_now(), m_announced_until) + noticeable) {
        m_announced_until = until;
        const auto seconds = std::chrono::round<std::chrono::seconds>(until - steady_now()).count();
        notice(fmt::format("{}; waiting {} s", reason, seconds));
    }
}

Async<> Client::keep_app_token_fresh(StopSignal* stop) {
    if (steady_now() < m_renew_at) {
        co_return;
    }
    const Semaphore::Permit permit = co_await m_minting.acquire();
    // Another call may have renewed the token meanwhile.
    if (steady_now() >= m_renew_at) {
        co_await mint_app_token(stop);
    }
}

Async<> Client::mint_app_token(StopSignal* stop) {
    const Call find{.path = "installation", .purpose = {"find the App's installation", "Metadata: read"}, .stop = stop};
    const http::Response found = co_await send_as(Bearer::app_jwt, find);
    if (found.status == 404) {
        throw ApiError(ApiError::Cause::refused, 403, refusal(found, find.purpose).what(),
                       fmt::format("install the App on {}", m_options.repo));
    }
    const json::value installation = json_body(found, find.purpose);

    // The token is not narrowed to the repository by name, because that fails once the repository is renamed.
    const Call mint{.method = "POST",
                    .path = fmt::format("/app/installations/{}/access_tokens",
                                        Fields(installation, "installation").get<std::uint64_t>("id")),
                    .purpose = {"get a token for the App", "Metadata: read"},
                    .stop = stop};
    const json::value minted = json_body(co_await send_as(Bearer::app_jwt, mint), mint.purpose);
    const Fields fields(minted, "the App's token");
    const WallTime expiry = parse_time(fields.text("expires_at")).value_or(server_now() + std::chrono::hours(1));
    const auto life = std::chrono::duration_cast<Millis>(expiry - server_now());
    m_tokens.renew(fields.get<std::string>("token"));
    m_renew_at = steady_now() + life - std::min(k_app_token_margin, life / 2);
}

}  // namespace kernelpad::github
