#include "launcher/artifacts/artifact_reader.hpp"

#include <boost/asio/post.hpp>
#include <fmt/format.h>

#include "common/base/crypto.hpp"
#include "common/base/declined.hpp"
#include "common/base/environment.hpp"
#include "launcher/artifacts/artifact_contents.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/ranged_source.hpp"
#include "launcher/artifacts/spool.hpp"

namespace kernelpad {
namespace {

constexpr int k_download_tries = 4;
constexpr std::uint64_t k_read_ahead_bytes = 8 * k_mib;
// Many streams may be under way at once, and each holds this much.
constexpr std::uint64_t k_stream_read_ahead_bytes = 2 * k_mib;

Error arrived_damaged(const Artifact& artifact) {
    return failure(
        fmt::format("artifact '{}' arrived damaged {} times: its length or SHA-256 is not what the index says",
                    artifact.name, k_download_tries),
        "try again later, and suspect any proxy in between");
}

bool may_another_download_help(const Error& error) {
    return error.kind() != ErrorKind::interrupted && dynamic_cast<const Declined*>(&error) == nullptr;
}

Async<> reserve(MemoryBudget::Reservation* memory, std::uint64_t bytes) {
    if (memory != nullptr) {
        co_await memory->grow_to(bytes);
    }
}

}  // namespace

ArtifactReader::ArtifactReader(Artifact artifact, std::unique_ptr<StoredBytes> stored, OnProgress on_progress)
    : m_artifact(std::move(artifact)),
      m_stored(std::move(stored)),
      m_on_progress(on_progress ? std::move(on_progress) : [](const TransferProgress&) {}) {}

Async<std::string> ArtifactReader::read_in_memory(std::string name, std::uint64_t limit,
                                                  MemoryBudget::Reservation* memory) {
    std::string text;
    const Task read = [&](ArtifactContents& contents, Worker& worker) {
        if (const std::optional<Error> refusal = contents.refusal(name, limit)) {
            throw Error(*refusal);
        }
        const std::uint64_t size = contents.size_of(name);
        if (memory != nullptr) {
            worker.await(reserve(memory, m_whole->size() + size));
        }
        text.clear();
        text.reserve(size);
        contents.stream(name, [&text](std::string_view bytes) { text.append(bytes); });
    };
    co_await reserve(memory, m_artifact.size_in_bytes);
    co_await run_on_whole(std::nullopt, limit, read);
    m_whole.reset();
    if (memory != nullptr) {
        memory->shrink_to(text.size());
    }
    co_return text;
}

Async<std::vector<std::string>> ArtifactReader::list_files() {
    std::vector<std::string> names;
    const Task list = [&names](ArtifactContents& contents, Worker& /*worker*/) { names = contents.names(); };
    co_await run_in_ranges_or_whole(list);
    co_return names;
}

Async<std::unique_ptr<ByteSource>> ArtifactReader::read_file(std::string name, std::uint64_t limit) {
    std::optional<Error> refusal;
    std::unique_ptr<ByteSource> file;
    const Task read = [&](ArtifactContents& contents, Worker& /*worker*/) {
        // The refusal is not thrown here, where it would be taken for damage and cost a whole download.
        refusal = contents.refusal(name, limit);
        if (!refusal) {
            Spool spool(cache_folder());
            contents.stream(name, [&spool](std::string_view bytes) { spool.append(bytes); });
            file = std::move(spool).finish();
        }
    };
    co_await run_in_ranges_or_whole(read);
    if (refusal) {
        throw refusal->within(fmt::format("artifact '{}'", m_artifact.name));
    }
    co_return file;
}

Async<std::unique_ptr<ByteSource>> ArtifactReader::read_whole(fs::path spool_folder, std::uint64_t limit) {
    co_await open_whole(std::move(spool_folder), limit);
    co_return std::move(m_whole);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<std::vector<std::string>> ArtifactReader::extract_to(fs::path folder) {
    const Executor executor = co_await asio::this_coro::executor;
    std::vector<std::string> names;
    const Task extract = [&](ArtifactContents& contents, Worker& worker) {
        contents.extract_to(folder, [&](std::uint64_t done, std::uint64_t total) {
            worker.throw_if_cancelled();
            asio::post(executor,
                       [this, done, total] { m_on_progress({TransferProgress::Step::unpacking, done, total}); });
        });
        names = contents.names();
    };
    // The zip is held on the destination's disk, because the temporary folder is often memory.
    co_await run_on_whole(folder, k_max_artifact_bytes, extract);
    m_whole.reset();
    co_return names;
}

Async<std::optional<ArtifactReader::Files>> ArtifactReader::open_in_ranges() {
    std::optional<Files> files;
    // Opening the artifact puts its first bytes and its directory into the cache.
    const std::function<void(Worker&)> list = [&](Worker& worker) {
        files = ArtifactContents(m_directory.read_and_keep(ranges(worker, k_stream_read_ahead_bytes)), m_artifact.name)
                    .files();
    };
    const bool is_open = co_await run_in_ranges(list);
    if (!is_open) {
        m_directory = {};
    }
    co_return files;
}

Async<ArtifactReader::Files> ArtifactReader::open_whole(fs::path spool_folder, std::uint64_t limit) {
    Files files;
    const Task list = [&files](ArtifactContents& contents, Worker& /*worker*/) { files = contents.files(); };
    co_await run_on_whole(std::move(spool_folder), limit, list);
    co_return files;
}

void ArtifactReader::stream(const std::string& name, Worker& worker, const ByteSink& sink) const {
    ArtifactContents contents(
        m_whole ? borrowed_source(*m_whole) : m_directory.read_through(ranges(worker, k_stream_read_ahead_bytes)),
        m_artifact.name);
    const std::optional<std::string> digest = expected_sha256(m_artifact);
    if (contents.is_zip() || m_whole || !digest) {
        contents.stream(name, sink);
        return;
    }
    // A file that is no zip has no CRC, but it is the whole artifact and so has its digest.
    Sha256 hash;
    std::uint64_t left = m_artifact.size_in_bytes;
    contents.stream(name, [&](std::string_view bytes) {
        hash.update(bytes);
        left -= bytes.size();
        if (left == 0 && hash.hex() != *digest) {
            throw failure(fmt::format("'{}' arrived damaged: its SHA-256 is not what the index says", name));
        }
        sink(bytes);
    });
}

std::uint64_t ArtifactReader::bytes_in_memory() const {
    return m_whole ? m_whole->size() - bytes_on_disk() : m_directory.size();
}

std::uint64_t ArtifactReader::bytes_on_disk() const {
    return m_whole && m_whole->size() > k_spool_memory_bytes ? m_whole->size() : 0;
}

Async<> ArtifactReader::run_in_ranges_or_whole(Task task) {
    // An artifact that is no zip fails to open here. All of its bytes are needed anyway.
    const std::function<void(Worker&)> work = [&](Worker& worker) {
        ArtifactContents contents(Archive(ranges(worker, k_read_ahead_bytes)));
        task(contents, worker);
    };
    const bool is_done = co_await run_in_ranges(work);
    if (!is_done) {
        co_await run_on_whole(cache_folder(), k_max_artifact_bytes, std::move(task));
    }
}

Async<bool> ArtifactReader::run_in_ranges(std::function<void(Worker&)> work) {
    if (m_artifact.size_in_bytes < k_smallest_ranged_bytes) {
        co_return false;
    }
    try {
        co_await Worker::run(std::move(work));
        co_return true;
    } catch (const Error& error) {
        // The storage may serve no ranges, or a range was damaged. A whole download copes, or shows the true cause.
        if (!may_another_download_help(error)) {
            throw;
        }
    }
    co_return false;
}

Async<> ArtifactReader::run_on_whole(std::optional<fs::path> spool_folder, std::uint64_t limit, Task task) {
    const std::function<void(Worker&)> work = [&](Worker& worker) {
        ArtifactContents contents(borrowed_source(*m_whole), m_artifact.name);
        task(contents, worker);
    };
    for (int tries = 1; tries <= k_download_tries; ++tries) {
        m_whole.reset();
        m_whole = co_await download(spool_folder, limit);
        if (!m_whole) {
            continue;
        }
        try {
            co_return co_await Worker::run(work);
        } catch (const Error& error) {
            // If the digest was right, the fault is in what was uploaded. Without a digest it may be in the transfer.
            if (expected_sha256(m_artifact) || !may_another_download_help(error) || tries == k_download_tries) {
                throw error.within(fmt::format("artifact '{}'", m_artifact.name));
            }
        }
    }
    throw arrived_damaged(m_artifact);
}

Async<std::unique_ptr<ByteSource>> ArtifactReader::download(std::optional<fs::path> spool_folder, std::uint64_t limit) {
    const std::optional<std::string> digest = expected_sha256(m_artifact);
    if (digest && m_artifact.size_in_bytes > limit) {
        throw over_limit(m_artifact.name, limit);
    }
    Spool spool(std::move(spool_folder));
    Sha256 hash;
    std::uint64_t received = 0;
    const ByteSink take = [&](std::string_view bytes) {
        received += bytes.size();
        if (received > limit) {
            throw over_limit(m_artifact.name, limit);
        }
        hash.update(bytes);
        spool.append(bytes);
        m_on_progress({TransferProgress::Step::downloading, received, m_artifact.size_in_bytes});
    };
    co_await m_stored->read_all(take);

    const bool is_intact = !digest || (received == m_artifact.size_in_bytes && hash.hex() == *digest);
    co_return is_intact ? std::move(spool).finish() : nullptr;
}

std::unique_ptr<ByteSource> ArtifactReader::ranges(Worker& worker, std::uint64_t read_ahead_bytes) const {
    return ranged_source(worker, *m_stored, m_artifact.size_in_bytes, read_ahead_bytes);
}

}  // namespace kernelpad
