#pragma once

#include <string>
#include <string_view>

#include "common/http/client.hpp"
#include "common/json/json.hpp"

namespace kernelpad::service {

// A Discord webhook, used by one caller at a time. Its URL is a secret and stands in no message.
class DiscordWebhook {
public:
    enum class Outcome {
        done,
        try_again,     // It had no effect: a rate limit or an outage.
        unknown,       // The answer was lost.
        refused,       // This message will never be taken.
        message_gone,  // Somebody deleted it.
        webhook_gone,  // Discord blocks addresses that go on calling a dead webhook.
    };
    struct Delivery {
        Outcome outcome = Outcome::done;
        // This is set when a post has succeeded.
        std::string message_id;
        // This goes to the log. It is empty for a rate limit, which is routine.
        std::string problem;
    };

    // Throws bad input.
    DiscordWebhook(std::string_view url, http::ClientOptions options);

    // Gives the time at which the rate limit, or the pause after a failure, allows the next call.
    [[nodiscard]] SteadyTime ready_at() const { return m_ready_at; }

    // Edits that message, or posts a new one if the id is empty. Nobody is pinged. Throws no Error.
    Async<Delivery> send(std::string message_id, json::object embed);

private:
    [[nodiscard]] http::Request request_for(const std::string& message_id, json::object embed) const;

    std::string m_address;
    // This is "thread_id=..." or empty.
    std::string m_thread;
    http::Client m_client;
    SteadyTime m_ready_at;
    int m_failures = 0;
};

}  // namespace kernelpad::service
