#include "launcher/cli/run_flags.hpp"

#include <fmt/format.h>

#include "common/http/url.hpp"
#include "common/text/text.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/backends/run_address.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/launch/job_driver.hpp"

namespace kernelpad {
namespace {

// A URL picks the repository, but never the server: the token goes only where the settings say.
Settings settings_for(const RunAddress& address, SettingFlags flags) {
    if (address.repo) {
        flags.repo = address.repo;
    }
    Settings settings = load_settings(flags);
    // The same id names another run on another server. A root on loopback is a tunnel, to any of them.
    const std::optional<http::Url> root = http::parse_url(settings.api_url);
    const auto site = [](const std::string& host) {
        return host.starts_with("api.") || host.starts_with("www.") ? host.substr(4) : host;
    };
    if (address.host && root && !root->is_loopback() && site(*address.host) != site(root->host)) {
        throw bad_input(fmt::format("the run is on {}, but the API root is {}'s", *address.host, site(root->host)),
                        fmt::format("pass --api-url https://{}/api/v3", *address.host));
    }
    return settings;
}

}  // namespace

void add_run_flags(Flags& flags, RunFlags& target) {
    flags.argument("RUN", target.run, "The run's id or URL, as `kernelpad run` printed it");
    add_run_options(flags, target);
}

void add_run_options(Flags& flags, RunFlags& target) {
    flags.flag("--local", target.local, "RUN is the id of a local run");
    add_github_flags(flags, target.settings);
}

NamedRun::NamedRun(const RunFlags& flags, Console& console) : m_console(console), m_loop(console) {
    const std::optional<RunAddress> address = parse_run_address(flags.run);
    if (!address) {
        throw bad_input(fmt::format("'{}' names no run", flags.run),
                        "give its id, or a URL like https://github.com/OWNER/NAME/actions/runs/ID");
    }
    if (flags.local && address->host) {
        throw bad_input("--local goes with the id of a local run, not with a URL on GitHub");
    }
    if (contains(flags.run, "/attempts/")) {
        console.note("the attempt in the URL plays no part: this is about the run's latest");
    }
    m_id = address->id;
    const bool is_here = flags.local || address->local_root;
    BackendSetup setup = m_loop.backend_setup(is_here ? Settings() : settings_for(*address, flags.settings));
    setup.runs_folder = address->local_root;
    m_backend = open_backend(is_here ? k_local_backend : k_github_backend, setup);
}

Result NamedRun::watch(bool wants_job_id) {
    const JobOptions options{.wants_job_id = wants_job_id};
    return m_loop.run_stoppable(watch_run(*m_backend, m_id, options, m_loop, m_loop.stop_signal()));
}

CancelReport NamedRun::cancel() {
    return m_loop.run(cancel_run(*m_backend, m_id, m_loop));
}

}  // namespace kernelpad
