#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/http/server.hpp"
#include "common/json/json.hpp"
#include "launcher/service/store/tokens.hpp"

namespace kernelpad::service {

using Parameters = std::map<std::string, std::string, std::less<>>;

// Parses a query string or the body of a form. Throws an http::Refusal if it is malformed.
[[nodiscard]] Parameters parse_form(std::string_view text);

// One request, as its route sees it.
struct Call {
    http::Request request;
    http::RequestBody& body;
    // This maps each name in the route's pattern to its decoded value.
    Parameters path;
    Parameters query;
    // Routes outside /v1 take no token, so there the caller is empty.
    Token caller;

    // An empty value counts as none.
    [[nodiscard]] std::optional<std::string> find_query(std::string_view name) const;
};

// If a handler throws an http::Refusal, that is the answer. Any other Error gets a status from its reason or its kind.
// The handler outlives every call, and every stream that it returns.
using RouteHandler = std::function<Async<http::Reply>(Call&)>;

// Picks a request's route, demands a token for all that lies under /v1, and words errors as problem+json.
class Router {
public:
    explicit Router(const Tokens& tokens) : m_tokens(tokens) {}

    // In `pattern`, "{name}" stands for one segment and a final "{name...}" for the rest. The first match wins.
    // A route under /v1 is for admins by default. If it admits `submit` tokens, its handler must show them only their
    // own.
    void add(std::string method, std::string_view pattern, RouteHandler handler, Role least_role = Role::admin);

    // Adds nosniff, no-referrer, no-store and a policy that lets nothing run, unless the route set these headers.
    Async<http::Reply> handle(http::Request request, http::RequestBody& body);

    // Counts the replies so far, by status.
    [[nodiscard]] const std::map<int, std::uint64_t>& replies() const { return m_replies; }

private:
    struct Route {
        std::string method;
        std::vector<std::string> segments;
        RouteHandler handler;
        Role least_role;
    };

    Async<http::Reply> route(http::Request request, http::RequestBody& body);
    [[nodiscard]] const Token& require_token(const http::Request& request) const;

    const Tokens& m_tokens;
    std::vector<Route> m_routes;
    std::map<int, std::uint64_t> m_replies;
};

[[nodiscard]] http::Reply json_reply(const json::value& document, int status = 200);
// Takes JSON that is text already.
[[nodiscard]] http::Reply json_text_reply(std::string text, int status = 200);
// Takes JSON text of which many readers share one copy.
[[nodiscard]] http::Reply shared_json_reply(std::shared_ptr<const std::string> text);
[[nodiscard]] http::Reply problem_reply(const http::Refusal& refusal);

// Returns a Content-Disposition that makes a browser save the reply under that name, whatever it holds.
[[nodiscard]] std::string attachment_named(std::string_view file_name);

}  // namespace kernelpad::service
