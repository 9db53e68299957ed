#include "launcher/remote/service_client.hpp"

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/base/user_name.hpp"
#include "common/http/url.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "github/retry.hpp"

namespace kernelpad {
namespace {

constexpr Millis k_short_retry_limit = std::chrono::seconds(10);
constexpr std::uint64_t k_max_upload_bytes = k_gib;

std::string checked_root(std::string_view text) {
    const std::optional<http::Url> url = http::parse_url(text);
    if (!url || !url->userinfo.empty() || contains(url->target, "?")) {
        throw bad_input("the service's address must be a URL with no user and no query",
                        "such as https://kernels.example.org or http://127.0.0.1:9001");
    }
    if (!url->is_secure && !url->is_loopback()) {
        throw bad_input(fmt::format("the API token would travel to {} unencrypted", url->host),
                        "use https, or a tunnel to a loopback address");
    }
    return url->origin() + url->target.substr(0, url->target.find_last_not_of('/') + 1);
}

std::string required_api_token() {
    std::string token(trim(get_env("KERNELPAD_API_TOKEN").value_or("")));
    if (token.empty()) {
        throw bad_input("no API token is set", "set KERNELPAD_API_TOKEN to one of the service's");
    }
    return token;
}

http::ClientOptions options_for_service(const Settings& settings) {
    http::ClientOptions options = network_options(settings);
    // This allows for three of an event stream's heartbeats.
    options.silence_limit = std::chrono::seconds(45);
    options.body_limit = k_max_result_bytes + k_mib;
    return options;
}

// A proxy in front of the service sends its errors with another content type.
bool is_from_service(const http::Response& response) {
    return response.headers.text("Content-Type").starts_with("application/problem+json");
}

bool is_transient(const http::Response& response) {
    const bool is_from_gateway = (response.status == 502 || response.status == 504) && !is_from_service(response);
    return response.status == 408 || response.status == 429 || response.status == 503 || is_from_gateway;
}

}  // namespace

ServiceClient::ServiceClient(std::string_view url, const Settings& settings, OnRetry on_retry)
    : m_root(checked_root(url)),
      m_token(required_api_token()),
      m_http(options_for_service(settings)),
      m_on_retry(std::move(on_retry)) {}

Async<http::Response> ServiceClient::send(ServiceCall& call) {
    const github::Timings pauses{.first_retry = Millis(250), .longest_retry = std::chrono::seconds(4)};
    const SteadyTime deadline = steady_now() + call.retry_limit;
    bool has_streamed = false;
    const http::BodyRouter route = [&](const http::Response& head) {
        has_streamed = call.route && head.is_success();
        return has_streamed ? call.route(head) : http::BodySink();
    };
    for (int failures = 1;; ++failures) {
        http::Request request = call.request;
        request.url.insert(0, m_root);
        request.headers.set("Authorization", "Bearer " + m_token);
        const bool had_arrived = std::exchange(call.may_have_arrived, true);
        Millis pause = github::backoff(pauses, failures);
        std::string cause;
        try {
            http::Response response = co_await m_http.send(std::move(request), route);
            if (response.is_success()) {
                co_return response;
            }
            call.may_have_arrived = had_arrived || !is_from_service(response);
            if (!is_transient(response)) {
                throw refusal_of(response);
            }
            cause = refusal_of(response).what();
            pause += github::retry_after(response).value_or(Millis(0));
        } catch (const http::NetworkError& error) {
            // Only the caller knows where to resume a stream.
            if (has_streamed) {
                throw;
            }
            call.may_have_arrived = had_arrived || error.may_have_arrived();
            cause = error.what();
        }
        if (steady_now() + pause > deadline) {
            throw Error(ErrorKind::unavailable, fmt::format("gave up on the service at {}: {}", m_root, cause),
                        "check the address, and that `kernelpad serve` is running");
        }
        m_on_retry("waiting for the service: " + cause);
        co_await sleep_for(pause);
    }
}

Error ServiceClient::refusal_of(const http::Response& response) const {
    if (!is_from_service(response)) {
        return failure(fmt::format("{} answered {}, and not as a kernelpad service does", m_root, response.status),
                       "check the address");
    }
    if (response.status == 401) {
        return failure(fmt::format("the service at {} refused the API token", m_root), "check KERNELPAD_API_TOKEN");
    }
    const json::value document = parse_json(response.body, "the service's refusal");
    const Fields problem(document, "problem");
    const bool is_our_fault = response.status == 400 || response.status == 403 || response.status == 413;
    return {is_our_fault ? ErrorKind::bad_input : ErrorKind::failed, problem.text("detail"), problem.text("hint")};
}

Async<json::value> ServiceClient::ask_once(http::Request request) {
    ServiceCall call{.request = std::move(request), .retry_limit = Millis(0)};
    const http::Response response = co_await send(call);
    co_return response.body.empty() ? json::value()
                                    : parse_json(response.body, fmt::format("the answer of {}", m_root));
}

Async<std::vector<Gpu>> ServiceClient::list_gpus() {
    ServiceCall call{.request = {.url = "/v1/gpus"}, .retry_limit = k_short_retry_limit};
    const http::Response response = co_await send(call);
    const json::value document = parse_json(response.body, fmt::format("the answer of {}", m_root));
    std::vector<Gpu> gpus;
    for (const Fields& gpu : Fields(document, "answer").objects("gpus")) {
        gpus.push_back({.name = gpu.get<std::string>("name"),
                        .runtime = parse_enum<Runtime>(gpu.get<std::string>("runtime")),
                        .arch = gpu.find<std::string>("arch")});
    }
    co_return gpus;
}

Async<UploadedTrace> ServiceClient::upload_trace(fs::path file, std::optional<std::string> trace_id) {
    ServiceCall call{.retry_limit = k_short_retry_limit};
    call.request = {.method = "POST",
                    .url = fmt::format("/v1/traces?name={}&user={}{}", percent_encode(file.filename().string()),
                                       percent_encode(current_user_name()),
                                       trace_id ? "&trace_id=" + percent_encode(*trace_id) : ""),
                    .body = read_file(file, k_max_upload_bytes)};
    call.request.headers.set("Content-Type", "application/octet-stream");
    // A refusal that comes in the middle of a large body looks like a lost connection, so the token is tried first.
    co_await list_gpus();
    const http::Response response = co_await send(call);
    const json::value document = parse_json(response.body, fmt::format("the answer of {}", m_root));
    const Fields fields(document, "answer");
    co_return UploadedTrace{fields.get<std::string>("url"), fields.get<std::string>("perfetto_url"),
                            fields.text("expires_at")};
}

}  // namespace kernelpad
