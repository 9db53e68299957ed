#include "common/base/crypto.hpp"
#include "launcher/service/http/routes.hpp"

namespace kernelpad::service {
namespace {

// A workflow_run event has about 25 KiB. The body must be read before its sender is known.
constexpr std::uint64_t k_largest_delivery_bytes = k_mib;

Async<http::Reply> take_delivery(const RouteContext& context, Call& call) {
    if (!context.options.webhook_secret || context.github() == nullptr) {
        throw http::Refusal(403, "this service takes no webhooks",
                            "it needs KERNELPAD_WEBHOOK_SECRET and a repository");
    }
    const http::Headers& headers = call.request.headers;
    std::string body = co_await call.body.read(k_largest_delivery_bytes);
    if (!are_equal_secrets(headers.text("X-Hub-Signature-256"),
                           "sha256=" + hmac_sha256_hex(*context.options.webhook_secret, body))) {
        throw http::Refusal(401, "the signature is missing or wrong",
                            "give the webhook the secret of KERNELPAD_WEBHOOK_SECRET");
    }

    const bool is_wanted = headers.text("X-GitHub-Event") == "workflow_run";
    if (is_wanted) {
        // GitHub sends a form unless the webhook is set to JSON.
        if (headers.text("Content-Type").starts_with("application/x-www-form-urlencoded")) {
            body = parse_form(body)["payload"];
        }
        const json::value event = parse_json(body, "the event", ErrorKind::bad_input);
        context.github()->on_webhook(
            github::run_from_json(Fields(event, "event", ErrorKind::bad_input).object("workflow_run")));
    }
    co_return json_reply(json::object{{"used", is_wanted}});
}

}  // namespace

void add_webhook_route(Router& router, const RouteContext& context) {
    router.add("POST", "/webhooks/github", std::bind_front(take_delivery, context));
}

}  // namespace kernelpad::service
