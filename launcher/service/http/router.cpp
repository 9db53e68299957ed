#include "launcher/service/http/router.hpp"

#include <algorithm>

#include <boost/url/pct_string_view.hpp>
#include <fmt/format.h>

#include "common/base/declined.hpp"
#include "common/base/encoding.hpp"
#include "common/base/enum_names.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {
namespace {

std::string decoded(std::string_view text) {
    const auto encoded = boost::urls::make_pct_string_view(text);
    if (!encoded) {
        throw http::Refusal(400, "the address has a % that is not followed by two hex digits");
    }
    return encoded->decode();
}

// The values of the pattern's names, if the segments fit it.
std::optional<Parameters> match(std::span<const std::string> pattern, std::span<const std::string> segments) {
    Parameters values;
    for (std::size_t i = 0; i < pattern.size(); ++i) {
        const std::string_view part = pattern[i];
        if (i == segments.size() || (part.starts_with('{') ? segments[i].empty() : part != segments[i])) {
            return std::nullopt;
        }
        if (part.ends_with("...}")) {
            values.emplace(part.substr(1, part.size() - 5), fmt::to_string(fmt::join(segments.subspan(i), "/")));
            return values;
        }
        if (part.starts_with('{')) {
            values.emplace(part.substr(1, part.size() - 2), segments[i]);
        }
    }
    return pattern.size() == segments.size() ? std::optional(std::move(values)) : std::nullopt;
}

http::Refusal refusal_for(const Error& error) {
    using namespace std::chrono_literals;
    const auto as = [&error](int status, std::optional<std::chrono::seconds> retry_after = {}) {
        return http::Refusal(status, error.what(), error.hint(), retry_after);
    };
    if (const auto* refusal = dynamic_cast<const http::Refusal*>(&error)) {
        return *refusal;
    }
    const auto* declined = dynamic_cast<const Declined*>(&error);
    switch (declined != nullptr ? declined->reason() : Declined::Reason::refused) {
        using enum Declined::Reason;
    case not_allowed:
        return as(403);
    case missing:
        return as(404);
    case gone:
        return as(410);
    case too_large:
        return as(413);
    case conflict:
        return as(422);
    case too_many:
        return as(429, 10s);
    case busy:
        return as(503, 5s);
    case stopping:
        return as(503, 2s);
    case no_room:
        return as(507, 30s);
    case refused:
        return is_outage(error) ? as(503, 10s) : as(error.kind() == ErrorKind::bad_input ? 400 : 502);
    }
    unreachable();
}

void add_default_headers(http::Headers& headers) {
    static constexpr std::array<std::pair<const char*, const char*>, 4> defaults{{
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "default-src 'none'; sandbox"},
    }};
    for (const auto& [name, value] : defaults) {
        if (!headers.find(name)) {
            headers.set(name, value);
        }
    }
}

}  // namespace

std::optional<std::string> Call::find_query(std::string_view name) const {
    const auto found = query.find(name);
    return found == query.end() || found->second.empty() ? std::nullopt : std::optional(found->second);
}

Parameters parse_form(std::string_view text) {
    Parameters parameters;
    for (const std::string_view pair : split(text, '&')) {
        const std::string spaced = replace_all(pair, "+", " ");
        const std::size_t equals = spaced.find('=');
        if (!pair.empty()) {
            parameters[decoded(spaced.substr(0, equals))] =
                equals == std::string::npos ? "" : decoded(std::string_view(spaced).substr(equals + 1));
        }
    }
    return parameters;
}

void Router::add(std::string method, std::string_view pattern, RouteHandler handler, Role least_role) {
    const std::vector<std::string_view> segments = split(pattern.substr(1), '/');
    m_routes.push_back({std::move(method), {segments.begin(), segments.end()}, std::move(handler), least_role});
}

Async<http::Reply> Router::handle(http::Request request, http::RequestBody& body) {
    http::Reply reply;
    try {
        reply = co_await route(std::move(request), body);
    } catch (const Error& error) {
        reply = problem_reply(refusal_for(error));
    } catch (const std::exception& error) {
        log(fmt::format("a request failed: {}", error.what()));
        reply = problem_reply({500, "the service failed; its log says why"});
    }
    add_default_headers(reply.response.headers);
    ++m_replies[reply.response.status];
    co_return reply;
}

Async<http::Reply> Router::route(http::Request request, http::RequestBody& body) {
    const std::string_view target = request.url;
    const std::string_view path = target.substr(0, target.find('?'));
    if (!path.starts_with('/')) {
        throw http::Refusal(400, "the address must begin with a slash");
    }
    std::vector<std::string> segments;
    for (const std::string_view segment : split(path.substr(1), '/')) {
        segments.push_back(decoded(segment));
    }
    const bool is_api = segments.front() == "v1";
    Token caller = is_api ? require_token(request) : Token();

    std::vector<std::string_view> allowed;
    for (const Route& candidate : m_routes) {
        std::optional<Parameters> values = match(candidate.segments, segments);
        if (values && candidate.method == request.method) {
            if (is_api && caller.role < candidate.least_role) {
                throw http::Refusal(403, "only an admin's token may do that");
            }
            Parameters query = parse_form(target.substr(std::min(path.size() + 1, target.size())));
            Call call{.request = std::move(request),
                      .body = body,
                      .path = *std::move(values),
                      .query = std::move(query),
                      .caller = std::move(caller)};
            co_return co_await candidate.handler(call);
        }
        if (values && std::ranges::count(allowed, candidate.method) == 0) {
            allowed.push_back(candidate.method);
        }
    }
    if (allowed.empty()) {
        throw http::Refusal(404, "there is no such route", "/openapi.json lists them");
    }
    const std::string methods = fmt::to_string(fmt::join(allowed, ", "));
    http::Reply reply = problem_reply({405, fmt::format("this route takes only {}", methods)});
    reply.response.headers.set("Allow", methods);
    co_return reply;
}

const Token& Router::require_token(const http::Request& request) const {
    constexpr std::string_view scheme = "bearer ";
    const std::string_view credentials = request.headers.text("Authorization");
    const bool is_bearer = to_lower(credentials.substr(0, scheme.size())) == scheme;
    const std::string_view secret = is_bearer ? trim(credentials.substr(scheme.size())) : "";
    const Token* token = is_bearer ? m_tokens.find(secret) : nullptr;
    if (token == nullptr && m_tokens.was_revoked(secret)) {
        throw http::Refusal(401, "the API token has been revoked", "ask an admin for a new one");
    }
    if (token == nullptr) {
        throw http::Refusal(401, credentials.empty() ? "the API token is missing" : "the API token is wrong",
                            "send 'Authorization: Bearer TOKEN' with a token of this service");
    }
    return *token;
}

http::Reply json_text_reply(std::string text, int status) {
    http::Reply reply{.response = {.status = status, .body = std::move(text)}};
    reply.response.headers.set("Content-Type", "application/json");
    return reply;
}

http::Reply shared_json_reply(std::shared_ptr<const std::string> text) {
    constexpr std::size_t cheap_to_copy = 64 * k_kib;
    if (text->size() <= cheap_to_copy) {
        return json_text_reply(*text);
    }
    http::Reply reply = json_text_reply("");
    reply.length = text->size();
    reply.stream = [text = std::move(text)](http::ReplyWriter& writer) { return writer.write(*text); };
    return reply;
}

http::Reply json_reply(const json::value& document, int status) {
    return json_text_reply(write_json(document), status);
}

http::Reply problem_reply(const http::Refusal& refusal) {
    // A message can quote what the client sent.
    constexpr std::size_t longest_detail = 2000;
    json::object problem{{"type", "about:blank"},
                         {"title", http::reason_phrase(refusal.status())},
                         {"status", refusal.status()},
                         {"detail", printable_line(refusal.what(), longest_detail)}};
    set_if_known(problem, "hint", refusal.hint());
    http::Reply reply = json_reply(problem, refusal.status());
    http::Headers& headers = reply.response.headers;
    headers.set("Content-Type", "application/problem+json");
    if (refusal.status() == 401) {
        headers.set("WWW-Authenticate", "Bearer");
    }
    if (const std::optional<std::chrono::seconds> wait = refusal.retry_after()) {
        headers.set("Retry-After", std::to_string(wait->count()));
    }
    return reply;
}

std::string attachment_named(std::string_view file_name) {
    return fmt::format("attachment; filename*=UTF-8''{}", percent_encode(clean_utf8(file_name)));
}

}  // namespace kernelpad::service
