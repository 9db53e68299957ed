#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "launcher/service/machines/speed_baseline.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// A run is forgotten after this long, and with it a machine that has left.
inline constexpr std::chrono::days k_machine_memory{7};

// Returns null if no runner gave the result.
[[nodiscard]] std::shared_ptr<MachineRun> machine_run_of(const JobRecord& job, const Result& result);

struct RecentRun {
    std::string job_id;
    WallTime at;
    // A run that was discarded has none.
    std::optional<Verdict> verdict;
};

struct MachineHistory {
    // These three are as in its last run.
    std::string gpu;
    std::string device;
    std::string driver;
    WallTime driver_since;
    // There is at least one, and the oldest comes first.
    std::vector<RecentRun> runs;

    [[nodiscard]] std::size_t count_errors() const;
    [[nodiscard]] std::size_t count_discarded() const;
};

struct MachineReport {
    std::string name;
    MachineHistory history;
    MachineStatus status = MachineStatus::unknown;
    // This is the usual time over the machine's.
    std::optional<double> speed;
};

// What the service knows of the machines. It is all in memory, and is rebuilt from the stored runs at each start.
class Machines {
public:
    explicit Machines(Store& store) : m_store(store) {}

    // Call this once, before anything else.
    Async<> load();
    // The caller has stored the run already.
    void add(const MachineRun& run);
    // Returns false if there is no such machine.
    Async<bool> forget(std::string name);
    Async<> remove_expired();

    // Returns the machine's speed in this run if that was clearly off, and otherwise nothing.
    [[nodiscard]] std::optional<double> speed_if_off(const MachineRun& run) const;
    // Lists the machines that were seen last, the most recent first.
    [[nodiscard]] std::vector<MachineReport> list() const;

private:
    Store& m_store;
    std::map<std::string, MachineHistory> m_histories;
    // The keys are the runs' baseline_key.
    std::map<std::string, SpeedBaseline> m_baselines;
};

}  // namespace kernelpad::service
