#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/async/async.hpp"
#include "common/base/environment.hpp"
#include "common/json/json.hpp"

namespace kernelpad {

// Shares out this machine's GPUs among jobs that run side by side. Each GPU has the same number of places, and the
// runners that share one take turns on it.
class GpuPool {
public:
    // A lease returns its GPUs to the pool when it is destroyed.
    class Lease {
    public:
        Lease(GpuPool& pool, Semaphore::Permit permit, std::vector<std::string> devices);
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease();

        [[nodiscard]] const std::vector<std::string>& devices() const { return m_devices; }
        // Hides the other GPUs from a process that gets this environment.
        void apply_to(Environment& environment) const;

    private:
        GpuPool& m_pool;
        Semaphore::Permit m_permit;
        std::vector<std::string> m_devices;
    };

    // Takes the output of `kernelpad-runner --describe` in this environment. Returns null unless there are several
    // GPUs.
    [[nodiscard]] static std::unique_ptr<GpuPool> of_machine(const json::value& description,
                                                             const Environment& environment,
                                                             std::size_t jobs_at_once = 1);
    // `devices` are the names that the GPUs have in the environment variable `variable`.
    GpuPool(std::string variable, std::vector<std::string> devices, std::size_t places = 1);

    [[nodiscard]] std::size_t size() const { return m_devices.size(); }
    // Returns the GPU with the fewest jobs, and of those the one whose last job ended longest ago, or none if all are
    // full.
    [[nodiscard]] std::vector<std::string> longest_idle() const;
    // Waits until `count` places are free, first come first served. It takes those of `preferred` that have one, and
    // then the GPUs with the fewest jobs.
    Async<std::unique_ptr<Lease>> lease(std::size_t count, std::vector<std::string> preferred = {});

private:
    std::string m_variable;
    std::vector<std::string> m_devices;
    std::size_t m_places;
    std::map<std::string, std::size_t> m_jobs;
    // These are the GPUs in the order in which they were last returned.
    std::vector<std::string> m_by_return;
    Semaphore m_free;
};

}  // namespace kernelpad
