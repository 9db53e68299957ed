#include "launcher/service/share/profile_keeper.hpp"

#include <fmt/core.h>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "launcher/artifacts/artifact_contents.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/artifact_reader.hpp"
#include "launcher/artifacts/spool.hpp"
#include "launcher/service/share/local_paths.hpp"
#include "launcher/traces/viewed_trace.hpp"

namespace kernelpad::service {
namespace {

// Fills one job's share. Its calls block.
class ProfileCopy {
public:
    ProfileCopy(const JobRecord& job, const Links& links, fs::path folder, std::uint64_t limit)
        : m_job(job), m_links(links), m_folder(std::move(folder)), m_limit(limit), m_room(limit) {}

    // The zip holds the profiles of these runs.
    void add(std::unique_ptr<ByteSource> zip, std::string_view label, const std::vector<EvalResult*>& runs) {
        const std::string name = shared_file_name(m_job.user, m_job.id, fmt::format("{}.zip", label));
        write(name, [&zip](const ByteSink& sink) { copy_bytes(*zip, 0, zip->size(), sink); });
        ArtifactContents archive{Archive(std::move(zip))};
        for (EvalResult* run : runs) {
            run->share_url = m_links.file(profile_token(m_job), name);
            add_trace(archive, *run);
        }
    }

private:
    void add_trace(ArtifactContents& archive, EvalResult& run) {
        const std::optional<std::string> member = find_trace(archive.names(), run.key);
        if (!member) {
            return;
        }
        const std::string id = run.trace_id.value_or(m_job.id);
        const std::string file = fs::path(*member).filename();
        std::string name = shared_file_name(m_job.user, id, file);
        if (fs::exists(m_folder / name)) {
            name = shared_file_name(m_job.user, id, fmt::format("{}-{}", run.key, file));
        }
        try {
            write(name, [&](const ByteSink& sink) { archive.stream(*member, sink); });
            const std::string url = m_links.file(profile_token(m_job), name);
            run.perfetto_url = m_links.perfetto(url, inspect_trace(m_folder / name).focus);
            run.trace_url = url;
        } catch (const Error& error) {
            run.warnings.push_back("the trace has no link of its own: " +
                                   replace_all(error.what(), m_folder.native() + "/", ""));
        }
    }

    void write(const std::string& name, const std::function<void(const ByteSink&)>& produce) {
        AtomicFile file(m_folder / name);
        std::uint64_t written = 0;
        produce([&](std::string_view bytes) {
            written += bytes.size();
            if (written > m_room) {
                throw failure(fmt::format("a job's profile may take {}", format_bytes(m_limit)));
            }
            file.write(bytes);
        });
        file.commit();
        m_room -= written;
    }

    const JobRecord& m_job;
    const Links& m_links;
    fs::path m_folder;
    std::uint64_t m_limit;
    std::uint64_t m_room;
};

std::vector<EvalResult*> profile_runs_of(Result& result) {
    std::vector<EvalResult*> runs;
    for (EvalResult& run : result.runs) {
        if (run.profile) {
            runs.push_back(&run);
        }
    }
    return runs;
}

void clear_links(Result& result) {
    for (EvalResult& run : result.runs) {
        run.share_url.reset();
        run.perfetto_url.reset();
        run.trace_url.reset();
    }
}

}  // namespace

std::string profile_token(const JobRecord& job) {
    return sha256_hex("profile of " + job.page_token).substr(0, job.page_token.size());
}

Async<> ProfileKeeper::keep(const JobRecord& job, Backend& backend, Result& result, bool may_retry) {
    // These are links that the service vouches for, whatever a runner wrote there.
    clear_links(result);
    try {
        co_await copy_and_link(job, backend, result);
    } catch (const std::runtime_error& error) {
        if (may_retry && is_outage(error) && dynamic_cast<const StoreFull*>(&error) == nullptr) {
            throw;
        }
        clear_links(result);
        result.warnings.push_back(fmt::format("the service could not keep the profile: {}", error.what()));
    }
    link_local_artifacts(result.artifacts, job, m_links);
}

Async<> ProfileKeeper::copy_and_link(const JobRecord& job, Backend& backend, Result& result) {
    const std::vector<EvalResult*> runs = profile_runs_of(result);
    const Artifact* artifact = find_newest(result.artifacts, k_profile_artifact);
    const auto is_inline = [](const EvalResult* run) { return !run->profile->trace.empty(); };
    if (runs.empty() || (artifact == nullptr && std::ranges::none_of(runs, is_inline))) {
        co_return;
    }

    const Semaphore::Permit permit = co_await m_permits.acquire();
    const std::uint64_t limit = m_shares.size_limit();
    // The draft needs room for the download, its copy and the traces in it.
    TempDir draft = m_shares.draft(artifact != nullptr ? 3 * std::min(artifact->size_in_bytes, limit) : 0);
    ProfileCopy copy(job, m_links, draft.path(), limit);
    std::unique_ptr<ByteSource> zip;
    if (artifact != nullptr) {
        ArtifactReader reader(*artifact, backend.open_artifact(job.start.run.value(), *artifact));
        zip = co_await reader.read_whole(draft.path(), limit);
    }
    const std::function<void()> fill = [&] {
        if (zip) {
            copy.add(std::move(zip), k_profile_artifact, runs);
            return;
        }
        // kernelbot's runner uploads no artifact, and puts each run's zip into the result.
        for (EvalResult* run : runs) {
            if (is_inline(run)) {
                copy.add(memory_source(base64_decode(run->profile->trace).value_or("")), run->key, {run});
            }
        }
    };
    co_await in_background(fill);
    Owner owner = job.owner();
    co_await m_shares.publish(std::move(draft), profile_token(job), std::move(owner));
}

}  // namespace kernelpad::service
