#include "launcher/cli/run_flags.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/cli/history.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/launch/job_driver.hpp"
#include "launcher/remote/page_link.hpp"

namespace kernelpad {
namespace {

// Local runs are numbered from 1, while those on github.com are far beyond this.
constexpr RunId k_large_id = 1'000'000;

std::string link_of_entry(const std::string& id) {
    const HistoryEntry entry = History().entry_of(id);
    if (!entry.url) {
        throw bad_input(fmt::format("{} ended without a result, so the history does not know its run", entry.id),
                        fmt::format("`kernelpad report {}` says why", entry.id));
    }
    return *entry.url;
}

}  // namespace

void add_run_flags(Flags& flags, RunFlags& target) {
    flags.argument("RUN", target.run, "The run's id or URL, as `kernelpad run` printed it, or an entry like @7");
    add_run_options(flags, target);
}

void add_run_options(Flags& flags, RunFlags& target) {
    flags.flag("--local", target.local, "RUN is the id of a local run");
    add_github_flags(flags, target.settings);
}

RunHandle::RunHandle(const RunFlags& flags, Console& console, const std::optional<std::string>& server)
    : m_console(console), m_loop(console) {
    RunFlags resolved = flags;
    if (names_history_entry(flags.run)) {
        resolved.run = link_of_entry(flags.run);
        resolved.local = false;
    }
    if (server) {
        m_service.emplace(*server, settings_beside_service(flags.settings),
                          [&console](std::string_view text) { console.status(text); });
        m_job = resolved.run;
        return;
    }
    m_may_be_local = !flags.local && parse_number<RunId>(flags.run).value_or(k_large_id) < k_large_id;
    try {
        open_run(resolved);
    } catch (const Error& error) {
        throw with_hint_at_local(error);
    }
}

Error RunHandle::with_hint_at_local(const Error& error) const {
    if (!m_may_be_local || (error.kind() != ErrorKind::bad_input && error.kind() != ErrorKind::failed &&
                            error.kind() != ErrorKind::unavailable)) {
        return error;
    }
    return {error.kind(), error.what(),
            fmt::format("an id is taken for a run on GitHub, so add --local if it is a local run's{}{}",
                        error.hint().empty() ? "" : "; otherwise ", error.hint())};
}

void RunHandle::open_run(const RunFlags& flags) {
    if (parse_page_link(flags.run) && !parse_run_address(flags.run)) {
        throw bad_input("this is a service's job, and not a run", "add --server with the service's address");
    }
    if (!parse_run_address(flags.run)) {
        throw bad_input(
            fmt::format("'{}' names no run", flags.run),
            "give its id, or a URL like https://github.com/OWNER/NAME/actions/runs/ID; a service's job needs --server");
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
    try {
        return m_loop.run_stoppable(watch_run(*m_backend, m_id, options, m_loop, m_loop.stop_signal()));
    } catch (const Error& error) {
        throw with_hint_at_local(error);
    }
}

CancelReport RunHandle::cancel() {
    try {
        return m_loop.run(cancel_run(*m_backend, m_id, m_loop));
    } catch (const Error& error) {
        throw with_hint_at_local(error);
    }
}

}  // namespace kernelpad
