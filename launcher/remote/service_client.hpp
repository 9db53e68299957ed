#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/http/client.hpp"
#include "common/json/json.hpp"
#include "launcher/settings/settings.hpp"

namespace kernelpad {

// A request to a service. It is sent again after a failure, so that must do no harm.
struct ServiceCall {
    // The URL is a path from the service's root.
    http::Request request;
    // If this is set, the body of a successful response is streamed to it.
    http::BodyRouter route;
    // Retries end after this long.
    Millis retry_limit = std::chrono::minutes(10);
    // send() sets this if an attempt may have reached the service, although the service was not heard to refuse it.
    bool may_have_arrived = false;
};

struct UploadedTrace {
    std::string url;
    std::string perfetto_url;
    std::string expires_at;
};

// A client for the API of `kernelpad serve`.
class ServiceClient {
public:
    using OnRetry = std::function<void(std::string_view)>;

    // The token is KERNELPAD_API_TOKEN. Throws bad input if there is none, or it would travel unencrypted.
    ServiceClient(std::string_view url, const Settings& settings, OnRetry on_retry);

    // Returns a successful response. Throws the service's refusal, as bad input where it is the caller's fault.
    Async<http::Response> send(ServiceCall& call);

    // Sends a request without retries. Returns the answer's JSON, or null if it has no body.
    Async<json::value> ask_once(http::Request request);

    // These two give up soon, so that a wrong address costs no long wait.
    // The GPUs come without workflows and runner labels, which only the service needs.
    Async<std::vector<Gpu>> list_gpus();
    Async<UploadedTrace> upload_trace(fs::path file, std::optional<std::string> trace_id);

private:
    [[nodiscard]] Error refusal_of(const http::Response& response) const;

    std::string m_root;
    std::string m_token;
    http::Client m_http;
    OnRetry m_on_retry;
};

}  // namespace kernelpad
