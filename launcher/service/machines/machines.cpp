#include "launcher/service/machines/machines.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/job/paired.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad::service {
namespace {

constexpr std::size_t k_longest_machine_text = 256;
constexpr std::size_t k_recent_runs = 50;
// Pods may each have a new name, and every machine that is listed is a series in Prometheus.
constexpr std::size_t k_most_listed_machines = 500;

// Only the audit's times are used, since no submission has a hand in them.
std::optional<double> reference_time_of(const Result& result) {
    if (!result.score_seconds || !result.audit || result.audit->cases.empty()) {
        return std::nullopt;
    }
    double logs = 0;
    for (const AuditedCase& one : result.audit->cases) {
        // The bounds are a picosecond and some days, which is what the store can hold.
        const double time = one.reference_ns.value_or(0);
        if (!(time >= 1e-3 && time <= 1e15)) {
            return std::nullopt;
        }
        logs += std::log(time);
    }
    return std::exp(logs / static_cast<double>(result.audit->cases.size()));
}

// Every define counts, since a variable such as OMP_NUM_THREADS would let a submitter change the reference's time.
std::string baseline_key_of(const JobRecord& job, const Result& result) {
    std::set<std::string> defines;
    for (const json::key_value_pair& define : result.defines) {
        defines.insert(std::string(define.key()) + "=" + write_json(define.value()));
    }
    const auto spec_of = [](const AuditedCase& one) { return case_key(one.spec); };
    return sha256_hex(write_json(json::array{result.task.sha256, json_array(result.audit->cases, spec_of),
                                             json_array(defines), job.queue_name(), result.system.gpu,
                                             result.machine.driver_version, result.system.torch}));
}

// A machine's last runs count, whichever tasks they had.
void add_status(MachineReport& report, std::vector<Deviation> deviations) {
    std::erase_if(deviations, [&](const Deviation& one) { return one.at < report.history.driver_since; });
    if (deviations.empty()) {
        return;
    }
    std::ranges::sort(deviations, std::greater(), &Deviation::at);
    deviations.resize(std::min(deviations.size(), k_current_runs));
    const auto median = [&](double Deviation::* member) {
        std::vector<double> values(deviations.size());
        std::ranges::transform(deviations, values.begin(), member);
        return median_of(std::move(values));
    };
    const double off = median(&Deviation::standard_deviations);
    report.speed = std::exp(-median(&Deviation::log_ratio));
    report.status = MachineStatus::ok;
    if (std::abs(off) > k_tolerated_deviations) {
        report.status = off > 0 ? MachineStatus::slow : MachineStatus::fast;
    }
}

}  // namespace

std::shared_ptr<MachineRun> machine_run_of(const JobRecord& job, const Result& result) {
    if (result.machine.name.empty()) {
        return nullptr;
    }
    const std::optional<double> time = reference_time_of(result);
    return std::make_shared<MachineRun>(
        MachineRun{.job_id = job.id,
                   .machine = printable_line(result.machine.name, k_longest_machine_text),
                   .gpu = job.queue_name(),
                   .device = printable_line(result.system.gpu, k_longest_machine_text),
                   .driver = printable_line(result.machine.driver_version, k_longest_machine_text),
                   .at = std::chrono::floor<std::chrono::microseconds>(wall_now()),
                   .verdict = result.verdict,
                   .baseline_key = time ? baseline_key_of(job, result) : "",
                   .reference_ns = time.value_or(0)});
}

std::size_t MachineHistory::count_errors() const {
    return std::ranges::count_if(
        runs, [](const RecentRun& run) { return run.verdict == Verdict::error || run.verdict == Verdict::no_device; });
}

std::size_t MachineHistory::count_discarded() const {
    return std::ranges::count_if(runs, [](const RecentRun& run) { return !run.verdict; });
}

// This writes nothing, so that the service can start on a full disk.
Async<> Machines::load() {
    return m_store.visit_machine_runs([this, oldest = wall_now() - k_machine_memory](const MachineRun& run) {
        if (run.at >= oldest) {
            add(run);
        }
    });
}

void Machines::add(const MachineRun& run) {
    MachineHistory& history = m_histories[run.machine];
    history.gpu = run.gpu;
    // A run that found no device knows of no driver either.
    if (!run.device.empty()) {
        history.device = run.device;
    }
    if (!run.driver.empty() && std::exchange(history.driver, run.driver) != run.driver) {
        history.driver_since = run.at;
    }
    history.runs.push_back({.job_id = run.job_id, .at = run.at, .verdict = run.verdict});
    if (history.runs.size() > k_recent_runs) {
        history.runs.erase(history.runs.begin());
    }
    if (!run.baseline_key.empty()) {
        m_baselines[run.baseline_key].add(run.machine, run.at, run.reference_ns, !run.verdict);
    }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<bool> Machines::forget(std::string name) {
    co_await m_store.remove_machine_runs(name);
    for (auto& [key, baseline] : m_baselines) {
        baseline.remove_machine(name);
    }
    co_return m_histories.erase(name) > 0;
}

Async<> Machines::remove_expired() {
    const WallTime oldest = wall_now() - k_machine_memory;
    for (auto& [key, baseline] : m_baselines) {
        baseline.remove_before(oldest);
    }
    std::erase_if(m_baselines, [](const auto& entry) { return entry.second.is_empty(); });
    for (auto& [name, history] : m_histories) {
        std::erase_if(history.runs, [oldest](const RecentRun& run) { return run.at < oldest; });
    }
    std::erase_if(m_histories, [](const auto& entry) { return entry.second.runs.empty(); });
    return m_store.remove_machine_runs_before(oldest);
}

std::optional<double> Machines::speed_if_off(const MachineRun& run) const {
    const auto baseline = m_baselines.find(run.baseline_key);
    return baseline != m_baselines.end() ? baseline->second.speed_if_off(run.machine, run.reference_ns) : std::nullopt;
}

std::vector<MachineReport> Machines::list() const {
    std::map<std::string, std::vector<Deviation>> deviations;
    for (const auto& [key, baseline] : m_baselines) {
        for (const auto& [name, current] : baseline.current_deviations()) {
            std::ranges::copy(current, std::back_inserter(deviations[name]));
        }
    }
    std::vector<const decltype(m_histories)::value_type*> latest;
    latest.reserve(m_histories.size());
    for (const auto& entry : m_histories) {
        latest.push_back(&entry);
    }
    std::ranges::sort(latest, std::greater(), [](const auto* entry) { return entry->second.runs.back().at; });
    latest.resize(std::min(latest.size(), k_most_listed_machines));

    std::vector<MachineReport> reports;
    for (const auto* entry : latest) {
        reports.push_back({.name = entry->first, .history = entry->second});
        add_status(reports.back(), std::move(deviations[entry->first]));
    }
    return reports;
}

}  // namespace kernelpad::service
