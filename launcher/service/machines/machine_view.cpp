#include "launcher/service/machines/machine_view.hpp"

#include <cmath>

namespace kernelpad::service {
namespace {

constexpr std::ptrdiff_t k_listed_runs = 10;

json::value null_if_unknown(const std::string& text) {
    return text.empty() ? json::value() : json::value(text);
}

double rounded_speed(double speed) {
    return std::round(speed * 1e4) / 1e4;
}

json::object recent_run_view(const RecentRun& run) {
    return {{"id", run.job_id},
            {"at", format_precise_time(run.at)},
            {"verdict", run.verdict ? json::value(name_of(*run.verdict)) : json::value()},
            {"discarded", !run.verdict}};
}

}  // namespace

json::object machine_view(const MachineReport& machine) {
    const MachineHistory& history = machine.history;
    const std::vector<RecentRun> newest(history.runs.rbegin(),
                                        history.runs.rbegin() + std::min(std::ssize(history.runs), k_listed_runs));
    return {{"name", machine.name},
            {"gpu", history.gpu},
            {"device", null_if_unknown(history.device)},
            {"driver", null_if_unknown(history.driver)},
            {"status", name_of(machine.status)},
            {"speed", machine.speed ? json::value(rounded_speed(*machine.speed)) : json::value()},
            {"last_seen_at", format_precise_time(history.runs.back().at)},
            {"recent_jobs", history.runs.size()},
            {"recent_errors", history.count_errors()},
            {"recent_discarded", history.count_discarded()},
            {"jobs", json_array(newest, recent_run_view)}};
}

json::array discarded_runs_view(const JobRecord& job) {
    json::array views;
    for (const DiscardedRun& run : job.discarded_runs) {
        if (job.verdict || run.at <= job.history.back().at) {
            views.emplace_back(
                json::object{{"machine", run.machine},
                             {"status", name_of(run.status())},
                             {"speed", rounded_speed(run.speed)},
                             {"reason", run.reason()},
                             {"run", json::object{{"id", run.run}, {"html_url", null_if_unknown(run.url)}}},
                             {"at", format_precise_time(run.at)}});
        }
    }
    return views;
}

}  // namespace kernelpad::service
