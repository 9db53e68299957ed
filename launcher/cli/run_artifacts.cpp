// The members of RunHandle that read the run's artifacts.

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/spool.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/remote/remote_artifacts.hpp"
#include "launcher/remote/remote_job.hpp"

namespace kernelpad {
namespace {

ArtifactReader::OnProgress show_transfer(Console& console, std::string artifact_name) {
    return [&console, name = std::move(artifact_name), next = SteadyTime()](const TransferProgress& progress) mutable {
        if (steady_now() < next && progress.done != progress.total) {
            return;
        }
        next = steady_now() + Millis(100);
        const bool is_download = progress.step == TransferProgress::Step::downloading;
        console.status(fmt::format("{} {}", is_download ? "downloading" : "unpacking", name),
                       fmt::format("{} of {}", format_bytes(progress.done), format_bytes(progress.total)));
    };
}

}  // namespace

const std::vector<Artifact>& RunHandle::index() {
    if (!m_index) {
        m_loop.run(load_index());
    }
    return *m_index;
}

Async<> RunHandle::load_index() {
    if (m_index) {
        co_return;
    }
    if (m_service) {
        m_job = co_await path_of_remote_job(*m_service, m_job);
        m_index = co_await list_remote_artifacts(*m_service, m_job);
        co_return;
    }
    try {
        m_index = co_await m_backend->list_artifacts(m_id);
    } catch (const Error& error) {
        throw with_hint_at_local(error);
    }
}

std::vector<std::string> RunHandle::list_files(const std::string& artifact) {
    ArtifactReader reader = reader_of(artifact);
    return m_loop.run(reader.list_files());
}

void RunHandle::stream_file(const std::string& artifact, const std::string& file, const ByteSink& sink) {
    ArtifactReader reader = reader_of(artifact);
    const std::unique_ptr<ByteSource> source = m_loop.run(reader.read_file(file));
    copy_bytes(*source, 0, source->size(), sink);
}

std::vector<std::string> RunHandle::extract(const std::string& artifact, const fs::path& folder) {
    std::vector<std::string> files;
    Async<> work = store_result(list_and_extract(artifact, folder), files);
    if (!m_loop.run_stoppable(run_until(std::move(work), k_never, &m_loop.stop_signal()))) {
        throw Error(ErrorKind::interrupted, "interrupted; nothing was unpacked");
    }
    return files;
}

Async<std::vector<std::string>> RunHandle::list_and_extract(std::string artifact, fs::path folder) {
    co_await load_index();
    ArtifactReader reader = reader_of(artifact);
    co_return co_await reader.extract_to(std::move(folder));
}

ArtifactReader RunHandle::reader_of(const std::string& artifact) {
    const Artifact& newest = require_artifact(index(), artifact);
    return {newest,
            m_service ? open_remote_artifact(*m_service, m_job, newest) : m_backend->open_artifact(m_id, newest),
            show_transfer(m_console, artifact)};
}

}  // namespace kernelpad
