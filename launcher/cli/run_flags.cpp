#include "launcher/cli/run_flags.hpp"

#include <fmt/format.h>

#include "launcher/backends/backends.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/launch/job_driver.hpp"

namespace kernelpad {

void add_run_flags(Flags& flags, RunFlags& target) {
    flags.argument("RUN", target.run, "The run's id or URL, as `kernelpad run` printed it");
    add_run_options(flags, target);
}

void add_run_options(Flags& flags, RunFlags& target) {
    flags.flag("--local", target.local, "RUN is the id of a local run");
    add_github_flags(flags, target.settings);
}

RunHandle::RunHandle(const RunFlags& flags, Console& console) : m_console(console), m_loop(console) {
    if (!parse_run_address(flags.run)) {
        throw bad_input(fmt::format("'{}' names no run", flags.run),
                        "give its id, or a URL like https://github.com/OWNER/NAME/actions/runs/ID");
    }
    const std::optional<RunAddress> address = parse_run_address(flags.run, flags.local ? k_local_backend : "");
    if (!address) {
        throw bad_input("--local goes with the id of a local run, not with the URL of a run elsewhere");
    }
    BackendSetup setup = m_loop.backend_setup();
    address->configure(flags.settings, setup);
    m_backend = open_backend(address->backend, setup);
    m_id = address->id;
}

Result RunHandle::watch(bool wants_job_id) {
    const JobOptions options{.wants_job_id = wants_job_id};
    return m_loop.run_stoppable(watch_run(*m_backend, m_id, options, m_loop, m_loop.stop_signal()));
}

CancelReport RunHandle::cancel() {
    return m_loop.run(cancel_run(*m_backend, m_id, m_loop));
}

}  // namespace kernelpad
