#include "github/api_error.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad::github {
namespace {

constexpr std::size_t k_longest_api_message = 500;

struct KnownRefusal {
    std::string_view fragment;
    std::string_view hint;
    bool is_about_job = false;
};

// GitHub documents none of these messages; they are what users have reported.
constexpr std::array k_dispatch_refusals{
    KnownRefusal{"No ref found", "give --ref a branch or tag that exists; a commit's SHA will not do"},
    KnownRefusal{"Unexpected inputs",
                 "declare those inputs under on.workflow_dispatch.inputs in the workflow, on the branch that runs"},
    KnownRefusal{"Required input", "give that input a default in the workflow, or make it optional"},
    KnownRefusal{"not in the list of allowed values", "add the value to that input's options in the workflow"},
    KnownRefusal{"inputs are too large", "this server takes less than github.com's 65,535 characters; send less", true},
    KnownRefusal{"'workflow_dispatch' trigger", "add workflow_dispatch under `on:`, on the default branch too"},
    KnownRefusal{"disabled workflow", "enable the workflow in the repository's Actions tab"},
};

const KnownRefusal* find_known_refusal(std::string_view message) {
    const auto* known = std::ranges::find_if(
        k_dispatch_refusals, [message](const KnownRefusal& each) { return contains(message, each.fragment); });
    return known != k_dispatch_refusals.end() ? known : nullptr;
}

std::string permission_hint(const http::Response& response, const Purpose& purpose) {
    const std::string_view accepted = response.headers.text("X-Accepted-GitHub-Permissions");
    return fmt::format(
        "the token needs the permission '{}' on the repository{}; a classic token needs the scope 'repo'",
        purpose.permission, accepted.empty() ? "" : fmt::format(" (GitHub asks for {})", accepted));
}

std::string hint_for(const http::Response& response, const Purpose& purpose) {
    switch (response.status) {
    case 301:
    case 302:
    case 307:
    case 308:
        return "the token is not sent on to another server; set the API root to the one that answers";
    case 401:
        return "the credentials are wrong, expired or revoked; renew GITHUB_TOKEN, or check the App's id and key";
    case 403:
        return permission_hint(response, purpose);
    case 404:
        return fmt::format(
            "check the names, the id and the API root; a private repository also answers so to a token without '{}'",
            purpose.permission);
    case 410:
        return "it has expired or was deleted";
    default:
        return std::string(dispatch_hint(message_of(response)));
    }
}

}  // namespace

Error outage_if_denied(const Error& error) {
    const auto* api_error = dynamic_cast<const ApiError*>(&error);
    const bool is_denied = api_error != nullptr && (api_error->status() == 403 || api_error->status() == 404);
    return {is_denied ? ErrorKind::unavailable : error.kind(), error.what(), error.hint()};
}

std::string message_of(const http::Response& response) {
    try {
        const json::value body = parse_json(response.body, "an error");
        const Fields fields(body, "an error");
        std::string message = fields.text("message");
        if (const json::value* errors = fields.raw("errors")) {
            message += " " + write_json(*errors);
        }
        return printable_line(message, k_longest_api_message);
    } catch (const Error&) {
        return {};
    }
}

std::string describe_answer(const http::Response& response) {
    const std::string message = message_of(response);
    return fmt::format("GitHub answered {}{}{}", response.status, message.empty() ? "" : ": ", message);
}

ApiError refusal(const http::Response& response, const Purpose& purpose) {
    return {ApiError::Cause::refused, response.status,
            fmt::format("cannot {}: {}", purpose.action, describe_answer(response)), hint_for(response, purpose)};
}

json::value json_body(const http::Response& response, const Purpose& purpose) {
    if (!response.is_success()) {
        throw refusal(response, purpose);
    }
    try {
        return parse_json(response.body, "the answer");
    } catch (const Error& error) {
        throw ApiError(ApiError::Cause::unavailable, response.status,
                       fmt::format("cannot {}: {}", purpose.action, error.what()),
                       "check the API root; Enterprise Server's ends in /api/v3");
    }
}

std::string_view dispatch_hint(std::string_view message) {
    const KnownRefusal* known = find_known_refusal(message);
    return known != nullptr ? known->hint : std::string_view();
}

bool is_about_workflow(std::string_view message) {
    const KnownRefusal* known = find_known_refusal(message);
    return known != nullptr && !known->is_about_job;
}

}  // namespace kernelpad::github
