#include <fmt/core.h>

#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/service/http/routes.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {
namespace {

json::object token_view(const Token& token) {
    return {{"id", token.id},
            {"user", token.user},
            {"role", name_of(token.role)},
            {"created_at", format_precise_time(token.created_at)}};
}

Async<http::Reply> post_token(const RouteContext& context, Call& call) {
    const std::string body = co_await call.body.read(4 * k_kib);
    context.require_valid(call.caller);
    const json::value document = parse_json(body, "the request", ErrorKind::bad_input);
    const Fields fields(document, "request", ErrorKind::bad_input);
    const auto user = fields.get<std::string>("user");
    if (user.empty() || user.size() > k_longest_label_bytes || printable_line(trim(user)) != user) {
        throw fields.error("user", fmt::format("must be 1 to {} bytes of printable text, with no space at either end",
                                               k_longest_label_bytes));
    }
    const auto role = parse_enum<Role>(fields.get<std::string>("role"));

    const Tokens::Issued issued = co_await context.tokens.issue(user, role);
    log(fmt::format("token {} issued: {} for {}", issued.token.id, name_of(role), user));
    json::object view = token_view(issued.token);
    view["token"] = issued.secret;
    co_return json_reply(view, 201);
}

Async<http::Reply> list_tokens(const RouteContext& context, Call& /*call*/) {
    co_return json_reply(json::object{{"tokens", json_array(context.tokens.list(), token_view)}});
}

Async<http::Reply> get_callers_token(Call& call) {
    const Token& token = call.caller;
    // KERNELPAD_API_TOKEN was never issued, so it has only a role.
    co_return json_reply(
        token.id.empty()
            ? json::object{{"id", nullptr}, {"user", nullptr}, {"role", name_of(token.role)}, {"created_at", nullptr}}
            : token_view(token));
}

Async<http::Reply> delete_token(const RouteContext& context, Call& call) {
    const bool was_known = co_await context.tokens.revoke(call.path["id"]);
    if (!was_known) {
        throw http::Refusal(404, "there is no such token", "give its id, as the list of tokens has it");
    }
    context.jobs.wake_event_streams();
    log(fmt::format("token {} revoked", call.path["id"]));
    co_return http::Reply{.response = {.status = 204}};
}

}  // namespace

void add_token_routes(Router& router, const RouteContext& context) {
    router.add("POST", "/v1/tokens", std::bind_front(post_token, context));
    router.add("GET", "/v1/tokens", std::bind_front(list_tokens, context));
    router.add("GET", "/v1/tokens/current", get_callers_token, Role::submit);
    router.add("DELETE", "/v1/tokens/{id}", std::bind_front(delete_token, context));
}

}  // namespace kernelpad::service
