#include "launcher/cli/service_history.hpp"

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/json/fields.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_jobs_in_a_page = 100;

HistoryEntry entry_of_service_job(const Fields& job, const std::string& address) {
    const json::value* result = job.raw("result");
    HistoryEntry entry =
        result != nullptr ? history_entry_of(result_from_json(*result, "the service's result")) : HistoryEntry{};
    entry.id = job.get<std::string>("page_url");
    entry.url = entry.id;
    entry.time = parse_time(job.text("created_at")).value_or(WallTime());
    entry.place = address;
    entry.user = job.text("user");
    entry.task = job.text("task");
    entry.mode = job.text("mode");
    if (entry.hardware.empty()) {
        entry.hardware = job.text("gpu");
    }
    return entry;
}

std::string query_of(const HistoryFilter& filter) {
    std::string query;
    for (const auto& [name, value] :
         {std::pair{"task", filter.task}, {"machine", filter.machine}, {"user", filter.user}}) {
        query += value ? fmt::format("&{}={}", name, percent_encode(*value)) : "";
    }
    return query;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<std::vector<HistoryEntry>> list_service_jobs(ServiceClient& service, std::string address, HistoryFilter filter) {
    std::vector<HistoryEntry> entries;
    const std::size_t limit = filter.limit;
    const std::string query = query_of(filter);
    std::string cursor;
    while (entries.size() < limit) {
        ServiceCall call{.retry_limit = std::chrono::seconds(10)};
        call.request.url =
            fmt::format("/v1/jobs?limit={}{}{}", std::min(limit - entries.size(), k_jobs_in_a_page), query, cursor);
        const http::Response response = co_await service.send(call);
        const json::value document = parse_json(response.body, "the service's list of jobs");
        const Fields page(document, "answer");
        const std::vector<Fields> jobs = page.objects("jobs");
        for (const Fields& job : jobs) {
            entries.push_back(entry_of_service_job(job, address));
        }
        if (jobs.empty() || page.text("next_cursor").empty()) {
            break;
        }
        cursor = "&cursor=" + percent_encode(page.text("next_cursor"));
    }
    co_return entries;
}

}  // namespace kernelpad
