#include "launcher/service/discord/announcer.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include <fmt/format.h>

#include "launcher/service/discord/embed.hpp"
#include "launcher/service/discord/webhook.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {
namespace {

// At the pace that a channel allows, this many take over half an hour to post.
constexpr std::size_t k_max_waiting_endings = 1000;

// `accepted` and `queued` read alike, which saves an edit for each job.
JobState shown_state(const JobRecord& job) {
    return std::max(job.state(), JobState::queued);
}

// The store only guards against a restart, so messages go on while it cannot be written.
Async<> write_if_possible(Async<> write) {
    try {
        co_await std::move(write);
    } catch (const Error& error) {
        log(fmt::format("Discord: a restart would forget a message: {}", error.what()));
    }
}

}  // namespace

class Announcer::Outbox : public std::enable_shared_from_this<Outbox> {
public:
    Outbox(Executor executor, Store& store, const std::string& url, std::string public_url, http::ClientOptions network)
        : m_executor(std::move(executor)),
          m_store(store),
          m_webhook(url, std::move(network)),
          m_public_url(std::move(public_url)) {}

    Async<> resume() {
        const std::vector<Announcement> announcements = co_await m_store.list_announcements();
        for (const Announcement& left : announcements) {
            const std::optional<StoredJob> job = co_await m_store.find_job(JobKey::id, left.job_id, WithResult::no);
            if (job) {
                m_messages[left.job_id].id = left.message_id;
                note(job->record);
            } else {
                forget(left.job_id);
            }
        }
    }

    void note(const JobRecord& job) {
        if (m_is_webhook_gone) {
            return;
        }
        const auto [entry, is_new] = m_messages.try_emplace(job.id);
        if (is_new) {
            remember(job.id);
        }
        Message& message = entry->second;
        const JobState state = shown_state(job);
        if (std::exchange(message.wanted, state) == state) {
            return;
        }
        if (state == JobState::finished || job.mode != Mode::private_) {
            enqueue(job.id);
        }
        if (!m_is_sending && has_work()) {
            m_is_sending = true;
            spawn(m_executor, send_all(shared_from_this()));
        }
    }

    Async<> drain() {
        while (m_is_sending) {
            co_await m_idle.wait();
        }
    }

private:
    struct Message {
        // Empty until it has been posted.
        std::string id;
        JobState wanted = JobState::accepted;
        // The answer to its post was lost. A webhook cannot look a message up, so each further post may be a
        // duplicate, which only the ending is worth.
        bool may_be_posted = false;
    };

    [[nodiscard]] bool has_work() const { return !m_is_webhook_gone && !(m_endings.empty() && m_updates.empty()); }

    void enqueue(const std::string& job_id) {
        const Message& message = m_messages.at(job_id);
        std::deque<std::string>& queue = message.wanted == JobState::finished ? m_endings : m_updates;
        if (&queue == &m_endings) {
            std::erase(m_updates, job_id);
        } else if (message.may_be_posted) {
            return;
        }
        if (std::ranges::find(queue, job_id) == queue.end()) {
            queue.push_back(job_id);
        }
        if (m_endings.size() > k_max_waiting_endings) {
            drop_an_ending();
        }
    }

    // Prefers a job that was never posted, since any other would be shown as running for ever.
    void drop_an_ending() {
        const auto unposted =
            std::ranges::find_if(m_endings, [this](const std::string& id) { return m_messages.at(id).id.empty(); });
        const std::string job_id = unposted != m_endings.end() ? *unposted : m_endings.front();
        log(fmt::format("Discord: left out the end of job {}, as {} others wait", job_id, k_max_waiting_endings));
        forget(job_id);
    }

    void remember(const std::string& job_id) {
        spawn(m_executor, write_if_possible(m_store.save_announcement({job_id, m_messages.at(job_id).id})));
    }

    void forget(const std::string& job_id) {
        std::erase(m_endings, job_id);
        m_messages.erase(job_id);
        spawn(m_executor, write_if_possible(m_store.remove_announcement(job_id)));
    }

    // This coroutine owns the outbox, since its frame lasts until the event loop is gone.
    static Async<> send_all(std::shared_ptr<Outbox> self) {
        while (self->has_work()) {
            co_await sleep_until(self->m_webhook.ready_at());
            const bool is_ending = !self->m_endings.empty();
            std::deque<std::string>& queue = is_ending ? self->m_endings : self->m_updates;
            const std::string job_id = std::move(queue.front());
            queue.pop_front();
            try {
                Async<> sending = is_ending ? self->send_ending(job_id) : self->send_update(job_id);
                co_await std::move(sending);
            } catch (const std::exception& error) {
                log(fmt::format("Discord: could not announce job {}: {}", job_id, error.what()));
                if (is_ending) {
                    self->forget(job_id);
                }
            }
        }
        self->m_is_sending = false;
        self->m_idle.notify();
    }

    Async<> send_update(std::string job_id) {
        using enum DiscordWebhook::Outcome;
        const std::optional<StoredJob> job = co_await m_store.find_job(JobKey::id, job_id, WithResult::no);
        if (!job || job->record.state() == JobState::finished || !m_messages.contains(job_id)) {
            co_return;
        }
        const DiscordWebhook::Delivery delivery = co_await send(job_id, discord_embed(*job, m_public_url));
        const auto entry = m_messages.find(job_id);
        if (entry == m_messages.end()) {
            co_return;
        }
        Message& message = entry->second;
        if (message.id.empty() && delivery.outcome == done) {
            message.id = delivery.message_id;
            remember(job_id);
        } else if (message.id.empty() && delivery.outcome == unknown) {
            message.may_be_posted = true;
            std::erase(m_updates, job_id);
        } else if (delivery.outcome == try_again || delivery.outcome == unknown) {
            enqueue(job_id);
        }
    }

    Async<> send_ending(std::string job_id) {
        using enum DiscordWebhook::Outcome;
        std::optional<StoredJob> job = co_await m_store.find_job(JobKey::id, job_id, WithResult::yes);
        if (!job) {
            throw failure("it has expired");
        }
        co_await load_result(m_store, *job);
        json::object embed;
        const auto render = [&] { embed = discord_embed(*job, m_public_url); };
        co_await in_background(render);
        job.reset();

        // An edit can be repeated. A post cannot, so a crash from here on must not bring it back.
        const bool is_post = m_messages.at(job_id).id.empty();
        if (is_post) {
            co_await write_if_possible(m_store.remove_announcement(job_id));
        }
        const DiscordWebhook::Delivery delivery = co_await send(job_id, std::move(embed));
        if (delivery.outcome == try_again || (delivery.outcome == unknown && !is_post)) {
            remember(job_id);
            enqueue(job_id);
        } else {
            forget(job_id);
        }
    }

    Async<DiscordWebhook::Delivery> send(std::string job_id, json::object embed) {
        DiscordWebhook::Delivery delivery = co_await m_webhook.send(m_messages.at(job_id).id, std::move(embed));
        if (delivery.outcome == DiscordWebhook::Outcome::webhook_gone) {
            m_is_webhook_gone = true;
            log(fmt::format("Discord: the webhook is deleted or wrong ({}); nothing more is sent until a restart",
                            delivery.problem));
        } else if (!delivery.problem.empty()) {
            log(fmt::format("Discord: the message of job {} failed: {}", job_id, delivery.problem));
        }
        co_return delivery;
    }

    Executor m_executor;
    Store& m_store;
    DiscordWebhook m_webhook;
    std::string m_public_url;

    // A message is kept under its job's id until the ending is shown. A job waits in at most one of the two queues.
    std::map<std::string, Message> m_messages;
    std::deque<std::string> m_endings;
    std::deque<std::string> m_updates;
    bool m_is_sending = false;
    bool m_is_webhook_gone = false;
    Wakeup m_idle;
};

Announcer::Announcer(Executor executor, Store& store, const std::string& webhook_url, std::string public_url,
                     http::ClientOptions network)
    : m_outbox(std::make_shared<Outbox>(std::move(executor), store, webhook_url, std::move(public_url),
                                        std::move(network))) {}

Async<> Announcer::resume() {
    return m_outbox->resume();
}

void Announcer::on_change(const JobRecord& job) {
    m_outbox->note(job);
}

Async<> Announcer::drain() {
    return m_outbox->drain();
}

}  // namespace kernelpad::service
