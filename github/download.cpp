#include "github/download.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "github/retry.hpp"

namespace kernelpad::github {
namespace {

// A download is given up after this many tries in a row that bring no new byte.
constexpr int k_most_tries_without_progress = 8;
constexpr int k_most_storage_redirects = 5;

struct ContentRange {
    std::uint64_t first = 0;
    std::optional<std::uint64_t> size;
};

// Parses a header such as "bytes 100-199/5000".
std::optional<ContentRange> parse_content_range(std::string_view text) {
    constexpr std::string_view unit = "bytes ";
    if (!text.starts_with(unit)) {
        return std::nullopt;
    }
    text.remove_prefix(unit.size());
    const std::optional<std::uint64_t> first = parse_number<std::uint64_t>(text.substr(0, text.find('-')));
    if (!first) {
        return std::nullopt;
    }
    return ContentRange{*first, parse_number<std::uint64_t>(text.substr(text.find('/') + 1))};
}

std::optional<std::string> redirect_target(const http::Response& response, const std::string& from) {
    const std::optional<std::string_view> location = response.headers.find("Location");
    if (response.status < 300 || response.status >= 400 || !location) {
        return std::nullopt;
    }
    const http::Url base = *http::parse_url(from);
    std::string target = http::resolve_location(base, *location);
    const std::optional<http::Url> url = http::parse_url(target);
    if (!url || (!url->is_secure && !(url->is_loopback() && base.is_loopback()))) {
        throw failure(fmt::format("{} redirected a download to something that is no https URL", base.host_header()));
    }
    return target;
}

// This is thrown to leave the body of an answer unread.
struct RangeNotServed : std::exception {};

}  // namespace

// The bytes that are wanted, and how far their delivery has come over all tries.
class Download::Transfer {
public:
    struct Part {
        std::uint64_t offset = 0;
        std::uint64_t length = 0;
        std::uint64_t size_of_whole = 0;
    };

    Transfer(std::optional<Part> part, http::BodySink sink) : m_part(part), m_sink(std::move(sink)) {
        if (part) {
            m_next = part->offset;
            m_end = part->offset + part->length;
        }
    }

    [[nodiscard]] std::uint64_t position() const { return m_next; }
    // This can be true after a complete answer, since a server may send less than the range that was asked for.
    [[nodiscard]] bool lacks_bytes() const { return m_end && m_next < *m_end; }

    // Azure's storage takes only these two forms of a range.
    [[nodiscard]] std::optional<std::string> range_header() const {
        if (m_part) {
            return fmt::format("bytes={}-{}", m_next, *m_end - 1);
        }
        return m_next > 0 && m_may_resume ? std::optional(fmt::format("bytes={}-", m_next)) : std::nullopt;
    }

    // This is called when the storage refuses the Range header.
    void do_without_ranges() {
        if (m_part) {
            throw RangeNotServed();
        }
        m_may_resume = false;
    }

    [[nodiscard]] http::BodySink accept(const http::Response& head) {
        if (!head.is_success()) {
            return {};
        }
        const std::optional<ContentRange> range =
            head.status == 206 ? parse_content_range(head.headers.text("Content-Range"))
                               : ContentRange{0, parse_number<std::uint64_t>(head.headers.text("Content-Length"))};
        if (m_part && (head.status != 206 || !range || range->size != m_part->size_of_whole)) {
            throw RangeNotServed();
        }
        if (!range || range->first > m_next) {
            do_without_ranges();
            throw http::NetworkError(http::NetworkError::Request::may_have_arrived, "the storage sent the wrong range");
        }
        if (!m_end) {
            m_end = range->size;
        }
        // An answer that starts earlier than was asked for repeats bytes that the sink has had.
        return [this, repeated = m_next - range->first](std::string_view bytes) mutable {
            const std::uint64_t skipped = std::min<std::uint64_t>(repeated, bytes.size());
            repeated -= skipped;
            bytes = bytes.substr(skipped, m_part ? *m_end - m_next : std::string_view::npos);
            m_next += bytes.size();
            m_sink(bytes);
        };
    }

private:
    std::optional<Part> m_part;
    http::BodySink m_sink;
    std::uint64_t m_next = 0;
    std::optional<std::uint64_t> m_end;
    bool m_may_resume = true;
};

Download::Download(std::shared_ptr<Client> client, std::string path, Purpose purpose, Millis lateness)
    : m_client(std::move(client)),
      m_call{.path = std::move(path), .purpose = std::move(purpose), .kind = Call::Kind::link},
      m_lateness(lateness) {}

Async<> Download::read_all(http::BodySink sink) {
    Transfer transfer(std::nullopt, std::move(sink));
    co_await complete(transfer);
}

Async<bool> Download::read_range(std::uint64_t offset, std::uint64_t length, std::uint64_t size, http::BodySink sink) {
    Transfer transfer(Transfer::Part{offset, length, size}, std::move(sink));
    try {
        co_await complete(transfer);
    } catch (const RangeNotServed&) {
        co_return false;
    }
    co_return true;
}

Async<> Download::complete(Transfer& transfer) {
    const Timings& timings = m_client->timings();
    int tries_without_progress = 0;
    while (true) {
        const std::uint64_t before = transfer.position();
        const bool asks_for_range = transfer.range_header().has_value();
        std::string problem = "the storage sent too little";
        Millis least{0};
        try {
            const http::Response response = co_await try_once(transfer);
            if (response.is_success() && !transfer.lacks_bytes()) {
                co_return;
            }
            if (!response.is_success()) {
                problem = fmt::format("the storage answered {}", response.status);
                least = retry_after(response).value_or(least);
            }
            if (asks_for_range && (response.status == 400 || response.status == 416 || response.status == 501)) {
                transfer.do_without_ranges();
            }
        } catch (const http::NetworkError& error) {
            problem = error.what();
        }

        m_link.clear();
        tries_without_progress = transfer.position() > before ? 0 : tries_without_progress + 1;
        if (tries_without_progress == k_most_tries_without_progress || least > timings.longest_rate_limit) {
            throw ApiError(ApiError::Cause::unavailable, 0,
                           fmt::format("cannot {}: {}", m_call.purpose.action, problem));
        }
        const SteadyTime until = steady_now() + std::max(least, backoff(timings, tries_without_progress));
        m_client->announce_wait(problem, until);
        co_await sleep_until(until);
    }
}

Async<http::Response> Download::ask_for_link() {
    const SteadyTime end = steady_now() + m_lateness;
    for (int tries = 1;; ++tries) {
        http::Response response = co_await m_client->send(m_call);
        if ((response.status != 404 && response.status != 403) || steady_now() >= end) {
            co_return response;
        }
        co_await sleep_until(std::min(end, steady_now() + backoff(m_client->timings(), tries)));
    }
}

Async<http::Response> Download::try_once(Transfer& transfer) {
    if (m_link.empty() || steady_now() >= m_link_expiry) {
        http::Response response = co_await ask_for_link();
        if (response.is_success()) {
            // This server sends the bytes itself, with no storage behind it.
            transfer.accept(response)(response.body);
            co_return response;
        }
        const std::optional<std::string> link = redirect_target(response, m_client->options().api_url);
        if (!link) {
            throw refusal(response, m_call.purpose);
        }
        m_link = *link;
        m_link_expiry = steady_now() + m_client->timings().signed_url_life;
    }

    http::Request request{.url = m_link};
    if (const std::optional<std::string> range = transfer.range_header()) {
        request.headers.set("Range", *range);
    }
    const http::BodyRouter route = [&transfer](const http::Response& head) { return transfer.accept(head); };
    for (int redirects = 0;; ++redirects) {
        http::Response response = co_await m_client->transfer(request, route);
        const std::optional<std::string> next = redirect_target(response, request.url);
        if (!next || redirects == k_most_storage_redirects) {
            co_return response;
        }
        request.url = *next;
    }
}

Download artifact_download(std::shared_ptr<Client> client, std::uint64_t artifact_id, std::string_view name) {
    const Millis lateness = client->timings().late_artifact;
    return {std::move(client),
            fmt::format("actions/artifacts/{}/zip", artifact_id),
            {fmt::format("download the artifact '{}'", name)},
            lateness};
}

Download log_download(std::shared_ptr<Client> client, std::uint64_t job_id) {
    return {std::move(client), fmt::format("actions/jobs/{}/logs", job_id), {"read the job's log"}};
}

}  // namespace kernelpad::github
