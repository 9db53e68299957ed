#include "github/post_mortem.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "github/download.hpp"
#include "github/runs.hpp"

namespace kernelpad::github {
namespace {

constexpr std::size_t k_log_tail_bytes = 256 * k_kib;
constexpr std::size_t k_longest_log_line = 300;

bool went_wrong(std::string_view conclusion) {
    return conclusion != "success" && conclusion != "skipped" && !conclusion.empty();
}

// GitHub prints the payload into the log if a workflow's script uses it, and the payload holds the sources and the
// seed.
std::string without_payloads(std::string_view line) {
    constexpr std::string_view base64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    constexpr std::size_t shortest_payload = 100;
    std::string shown;
    while (!line.empty()) {
        const std::size_t length = std::clamp<std::size_t>(line.find_first_not_of(base64), 1, line.size());
        shown += length >= shortest_payload ? "***" : line.substr(0, length);
        line.remove_prefix(length);
    }
    return shown;
}

std::string shown_line(std::string_view line) {
    const std::size_t space = line.find(' ');
    const bool has_timestamp = space != std::string_view::npos && parse_time(line.substr(0, space));
    return printable_line(without_payloads(line.substr(has_timestamp ? space + 1 : 0)), k_longest_log_line);
}

std::string describe_job(const RunJob& job) {
    const auto step = std::ranges::find_if(job.steps, went_wrong, &RunJob::Step::conclusion);
    if (step == job.steps.end()) {
        return fmt::format("job '{}' ended as '{}'", job.name, job.conclusion);
    }
    return fmt::format("step '{}' of job '{}' ended as '{}'", step->name, job.name, step->conclusion);
}

Async<std::string> describe_log(std::shared_ptr<Client> client, std::uint64_t job_id, std::size_t lines) {
    std::string tail;
    const http::BodySink keep_tail = [&tail](std::string_view bytes) {
        tail.append(bytes);
        if (tail.size() > 2 * k_log_tail_bytes) {
            tail.erase(0, tail.size() - k_log_tail_bytes);
        }
    };
    Download download = log_download(client, job_id);
    try {
        // The log is only an extra, and must not hold up the error for long.
        if (!co_await run_until(download.read_all(keep_tail), steady_now() + client->timings().log)) {
            co_return "the log did not arrive in time";
        }
    } catch (const Error& error) {
        co_return error.what();
    }
    co_return fmt::format("end of the log:\n  {}", fmt::join(log_excerpt(client->redact(tail), lines), "\n  "));
}

}  // namespace

Async<std::string> post_mortem(std::shared_ptr<Client> client, std::uint64_t run_id, std::size_t log_lines) {
    const std::vector<RunJob> jobs = co_await list_jobs(*client, run_id);
    if (jobs.empty()) {
        co_return "no job was started; the run's page says why, often a mistake in the workflow file";
    }
    const auto failed = std::ranges::find_if(jobs, went_wrong, &RunJob::conclusion);
    const RunJob& job = failed != jobs.end() ? *failed : jobs.back();
    const std::string log = co_await describe_log(client, job.id, log_lines);
    co_return describe_job(job) + "\n" + log;
}

std::vector<std::string> log_excerpt(std::string_view log, std::size_t count) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    const std::vector<std::string_view> lines = split_lines(log.substr(log.starts_with(byte_order_mark) ? 3 : 0));
    std::vector<std::string> excerpt;
    const auto add_lines_before = [&](std::size_t end, std::size_t most) {
        for (std::size_t i = end - std::min(end, most); i < end; ++i) {
            excerpt.push_back(shown_line(lines[i]));
        }
    };

    const auto is_error = [](std::string_view line) { return contains(line, "##[error]"); };
    const auto after_error =
        static_cast<std::size_t>(lines.rend() - std::find_if(lines.rbegin(), lines.rend(), is_error));
    const std::size_t at_end = count / 3;
    if (after_error > 0 && lines.size() > count && lines.size() - after_error > at_end) {
        add_lines_before(after_error, count - at_end);
        excerpt.emplace_back("[...]");
        add_lines_before(lines.size(), at_end);
    } else {
        add_lines_before(lines.size(), count);
    }
    return excerpt;
}

}  // namespace kernelpad::github
