#include "launcher/cli/run_flags.hpp"

#include <fmt/format.h>

#include "common/http/url.hpp"
#include "common/text/text.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/spool.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/backends/run_address.hpp"
#include "launcher/cli/job_progress.hpp"
#include "launcher/cli/shared_flags.hpp"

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

NamedRun::NamedRun(const RunFlags& flags, Console& console) : m_console(console) {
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
    BackendSetup setup = backend_setup(m_loop, is_here ? Settings() : settings_for(*address, flags.settings), console);
    setup.runs_folder = address->local_root;
    m_backend = open_backend(is_here ? k_local_backend : k_github_backend, setup);
}

const std::vector<Artifact>& NamedRun::index() {
    if (!m_index) {
        m_index = m_loop.run(m_backend->list_artifacts(m_id));
    }
    return *m_index;
}

std::vector<std::string> NamedRun::list_files(const std::string& artifact) {
    ArtifactReader reader = reader_of(artifact);
    return m_loop.run(reader.list_files());
}

void NamedRun::stream_file(const std::string& artifact, const std::string& file, const ByteSink& sink) {
    ArtifactReader reader = reader_of(artifact);
    const std::unique_ptr<ByteSource> source = m_loop.run(reader.read_file(file));
    copy_bytes(*source, 0, source->size(), sink);
}

std::vector<std::string> NamedRun::extract(const std::string& artifact, const fs::path& folder) {
    m_loop.on_interrupt([this] { m_interrupt.request(); });
    std::vector<std::string> files;
    if (!m_loop.run(run_until(store_result(list_and_extract(artifact, folder), files), k_never, &m_interrupt))) {
        throw Error(ErrorKind::interrupted, "interrupted; nothing was unpacked");
    }
    return files;
}

Async<std::vector<std::string>> NamedRun::list_and_extract(std::string artifact, fs::path folder) {
    if (!m_index) {
        m_index = co_await m_backend->list_artifacts(m_id);
    }
    ArtifactReader reader = reader_of(artifact);
    co_return co_await reader.extract_to(std::move(folder));
}

ArtifactReader NamedRun::reader_of(const std::string& artifact) {
    const Artifact& newest = require_artifact(index(), artifact);
    return {newest, m_backend->open_artifact(m_id, newest), show_transfer(m_console, artifact)};
}

BackendSetup backend_setup(EventLoop& loop, Settings settings, Console& console) {
    return {loop.executor(), std::move(settings), [&console](std::string_view text) { console.note(text); }};
}

}  // namespace kernelpad
