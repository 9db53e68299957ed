#pragma once

#include <future>
#include <thread>

#include <sys/types.h>

#include "runner/system/core_marks.hpp"

namespace kernelpad {

// Keeps one sandbox that runs without the lease off the cores of those who hold one. Where the cores are not halved, it
// stops the sandbox's processes while anybody times, and the job's clock with them.
class BackgroundWork {
public:
    // Waits until the sandbox may start, or until the job is cancelled or `stop` is readable.
    BackgroundWork(JobDevice& device, int stop);
    BackgroundWork(const BackgroundWork&) = delete;
    BackgroundWork& operator=(const BackgroundWork&) = delete;
    // Leaves the processes running.
    ~BackgroundWork();

    // `root` is the process that the runner started. The sandbox is kept on `cpus`, unless that is empty.
    void watch(pid_t root, Isolation isolation, Cpus cpus);

private:
    // Returns whether the work must be paused now, and starts or stops the job's clock to match.
    bool must_pause();
    void follow(pid_t root, Isolation isolation, const std::future<void>& end);

    JobDevice& m_device;
    CoreMarks m_marks;
    Cpus m_cpus;
    bool m_is_paused = false;
    std::promise<void> m_end;
    std::jthread m_watcher;
};

// Moves every thread of a sandbox to these CPUs. One that has chosen some of them for itself stays there.
void confine_to_cpus(pid_t root, Isolation isolation, const Cpus& cpus);

}  // namespace kernelpad
