#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/async/async.hpp"
#include "common/base/environment.hpp"
#include "common/json/json.hpp"

namespace kernelpad {

// Shares out this machine's GPUs among jobs that run side by side, so that none is timed beside another.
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
                                                             const Environment& environment);
    // `devices` are the names that the GPUs have in the environment variable `variable`.
    GpuPool(std::string variable, std::vector<std::string> devices);

    [[nodiscard]] std::size_t size() const { return m_devices.size(); }
    // Returns the free GPU that has been idle for longest, or none.
    [[nodiscard]] std::vector<std::string> longest_idle() const;
    // Waits until `count` GPUs are free, first come first served. It takes those of `preferred` that are free.
    Async<std::unique_ptr<Lease>> lease(std::size_t count, std::vector<std::string> preferred = {});

private:
    std::string m_variable;
    std::vector<std::string> m_devices;
    // These are the GPUs that are not leased, in the order in which they were returned.
    std::vector<std::string> m_idle;
    Semaphore m_free;
};

}  // namespace kernelpad
