#include "launcher/service/discord/webhook.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/base/version.hpp"
#include "common/http/url.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "github/retry.hpp"

namespace kernelpad::service {
namespace {

using Outcome = DiscordWebhook::Outcome;

// Discord allows 50 requests a second in all.
constexpr Millis k_least_pause{25};
constexpr Millis k_unstated_pause = std::chrono::seconds(5);
constexpr double k_longest_pause_seconds = 24 * 3600;
constexpr std::int64_t k_unknown_message_code = 10008;

// The fields that are read from an answer's body. A gateway's error page has none of them.
struct AnswerBody {
    std::string id;
    std::optional<std::int64_t> code;
    std::optional<double> retry_after;
};

AnswerBody read_body(const http::Response& response) {
    try {
        const json::value document = parse_json(response.body, "Discord's answer");
        const Fields fields(document, "answer");
        return {fields.text("id"), fields.find<std::int64_t>("code"), fields.find<double>("retry_after")};
    } catch (const Error&) {
        return {};
    }
}

std::optional<Millis> pause_of(std::optional<double> seconds) {
    if (!seconds || !(*seconds >= 0)) {
        return std::nullopt;
    }
    return Millis(std::llround(std::ceil(1000 * std::min(*seconds, k_longest_pause_seconds))));
}

Millis demanded_pause(const http::Response& response, const AnswerBody& body) {
    if (response.status == 429) {
        // The header is rounded up to seconds.
        return pause_of(body.retry_after).value_or(github::retry_after(response).value_or(k_unstated_pause));
    }
    if (response.headers.text("X-RateLimit-Remaining") == "0") {
        return pause_of(parse_number<double>(response.headers.text("X-RateLimit-Reset-After")))
            .value_or(k_unstated_pause);
    }
    return github::retry_after(response).value_or(Millis(0));
}

Outcome outcome_of(const http::Response& response, const AnswerBody& body) {
    switch (response.status) {
    case 404:
        return body.code == k_unknown_message_code ? Outcome::message_gone : Outcome::webhook_gone;
    case 401:
    case 403:
        return Outcome::webhook_gone;
    case 429:
        return Outcome::try_again;
    case 504:
        return Outcome::unknown;
    default:
        if (response.is_success()) {
            return body.id.empty() ? Outcome::unknown : Outcome::done;
        }
        return response.status >= 500 ? Outcome::try_again : Outcome::refused;
    }
}

// The description holds only numbers, since an error page may quote the secret URL.
std::string problem_of(const http::Response& response, const AnswerBody& body) {
    if (response.status == 429 || (response.is_success() && !body.id.empty())) {
        return {};
    }
    return fmt::format("it answered {}{}", response.status, body.code ? fmt::format(" with code {}", *body.code) : "");
}

// The URL that Discord hands out names no version, and so gets version 6, whose retry_after is in milliseconds.
std::string with_api_version(std::string_view path) {
    const std::size_t rest = path.find("/webhooks/");
    return path.starts_with("/api/") && rest != std::string_view::npos ? fmt::format("/api/v10{}", path.substr(rest))
                                                                       : std::string(path);
}

http::ClientOptions for_small_answers(http::ClientOptions options) {
    options.body_limit = k_mib;
    options.answer_limit = options.silence_limit;
    return options;
}

}  // namespace

DiscordWebhook::DiscordWebhook(std::string_view url, http::ClientOptions options)
    : m_client(for_small_answers(std::move(options))) {
    const std::optional<http::Url> parsed = http::parse_url(trim(url));
    if (!parsed || !(parsed->is_secure || parsed->is_loopback())) {
        throw bad_input("the Discord webhook is no https URL",
                        "copy it from the channel's settings, under Integrations");
    }
    const std::vector<std::string_view> parts = split(parsed->target, '?');
    m_address = parsed->origin() + with_api_version(parts[0].substr(0, parts[0].find_last_not_of('/') + 1));
    for (const std::string_view parameter : split(parts.size() > 1 ? parts[1] : "", '&')) {
        if (parameter.starts_with("thread_id=")) {
            m_thread = parameter;
        }
    }
}

Async<DiscordWebhook::Delivery> DiscordWebhook::send(std::string message_id, json::object embed) {
    Delivery delivery;
    Millis pause{0};
    try {
        const http::Response response = co_await m_client.send(request_for(message_id, std::move(embed)));
        const AnswerBody body = read_body(response);
        delivery = {outcome_of(response, body), body.id, problem_of(response, body)};
        pause = demanded_pause(response, body);
    } catch (const http::NetworkError& error) {
        delivery = {.outcome = error.may_have_arrived() ? Outcome::unknown : Outcome::try_again,
                    .problem = error.what()};
    } catch (const Error& error) {
        delivery = {.outcome = Outcome::refused, .problem = error.what()};
    }
    m_failures = delivery.problem.empty() ? 0 : m_failures + 1;
    const Millis rest = m_failures > 0 ? github::backoff(github::Timings(), m_failures) : k_least_pause;
    m_ready_at = steady_now() + std::max(pause, rest);
    co_return delivery;
}

http::Request DiscordWebhook::request_for(const std::string& message_id, json::object embed) const {
    http::Request request;
    if (message_id.empty()) {
        // Without `wait` Discord tells neither the message's id nor whether it kept the message.
        request = {.method = "POST", .url = m_address + "?wait=true" + (m_thread.empty() ? "" : "&") + m_thread};
    } else {
        request = {
            .method = "PATCH",
            .url = m_address + "/messages/" + percent_encode(message_id) + (m_thread.empty() ? "" : "?") + m_thread};
    }
    request.headers.set("Content-Type", "application/json");
    request.headers.set("User-Agent", fmt::format("DiscordBot (kernelpad, {})", version()));
    json::object message{{"allowed_mentions", json::object{{"parse", json::array()}}}};
    message["embeds"].emplace_array().emplace_back(std::move(embed));
    request.body = write_json(message);
    return request;
}

}  // namespace kernelpad::service
