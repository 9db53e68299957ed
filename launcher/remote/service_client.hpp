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
    // Has the body of a success go elsewhere.
    http::BodyRouter route;
    // How long the service may be away or busy.
    Millis patience = std::chrono::minutes(10);
    // Kept up to date: whether a try that gave no answer of the service's own may have reached it.
    bool may_have_arrived = false;
};

struct UploadedTrace {
    std::string url;
    std::string perfetto_url;
    std::string expires_at;
};

// The API of `kernelpad serve`.
class ServiceClient {
public:
    using OnTrouble = std::function<void(std::string_view)>;

    // The token is KERNELPAD_API_TOKEN. Throws bad input if there is none, or it would travel unencrypted.
    ServiceClient(std::string_view url, const Settings& settings, OnTrouble on_trouble);

    // Returns a success. Throws the service's refusal, as bad input where it is the caller's fault.
    Async<http::Response> send(ServiceCall& call);

    // For a request that is not to be repeated. Returns the answer's JSON, or null if it has no body.
    Async<json::value> ask_once(http::Request request);

    // These two give up soon, so that a wrong address costs no long wait.
    // Without workflows and runner labels, which are the service's affair.
    Async<std::vector<Gpu>> list_gpus();
    Async<UploadedTrace> upload_trace(fs::path file, std::optional<std::string> trace_id);

private:
    [[nodiscard]] Error refusal_of(const http::Response& response) const;

    std::string m_root;
    std::string m_token;
    http::Client m_http;
    OnTrouble m_on_trouble;
};

}  // namespace kernelpad
