#include "launcher/artifacts/artifact_reader.hpp"

#include <future>

#include <boost/asio/post.hpp>
#include <fmt/format.h>

#include "common/base/crypto.hpp"
#include "common/base/environment.hpp"
#include "launcher/artifacts/artifact_contents.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/byte_pipe.hpp"
#include "launcher/artifacts/excerpts.hpp"
#include "launcher/artifacts/ranged_source.hpp"
#include "launcher/artifacts/spool.hpp"

namespace kernelpad {
namespace {

constexpr int k_download_tries = 4;

Error arrived_damaged(const Artifact& artifact) {
    return failure(
        fmt::format("artifact '{}' arrived damaged {} times: its length or SHA-256 is not what the index says",
                    artifact.name, k_download_tries),
        "try again later, and suspect any proxy in between");
}

}  // namespace

ArtifactReader::ArtifactReader(Artifact artifact, std::unique_ptr<StoredBytes> stored, OnProgress on_progress)
    : m_artifact(std::move(artifact)),
      m_stored(std::move(stored)),
      m_on_progress(on_progress ? std::move(on_progress) : [](const TransferProgress&) {}) {}

Async<std::string> ArtifactReader::read_in_memory(std::string name, std::uint64_t limit, MemoryBudget::Share* memory) {
    const auto must_wait = [memory](std::uint64_t bytes) {
        return memory != nullptr && bytes > MemoryBudget::small_bytes;
    };
    std::string text;
    const Use read = [&](ArtifactContents& contents, Worker& worker) {
        if (const std::optional<Error> refusal = contents.refusal(name, limit)) {
            throw Error(*refusal);
        }
        const std::uint64_t size = contents.size_of(name);
        if (must_wait(size)) {
            worker.await(memory->admit_file(size));
        }
        text.clear();
        text.reserve(size);
        contents.stream(name, [&text](std::string_view bytes) { text.append(bytes); });
    };
    if (must_wait(m_artifact.size_in_bytes)) {
        co_await memory->admit_zip(m_artifact.size_in_bytes);
    }
    co_await use_whole(std::nullopt, limit, read);
    if (memory != nullptr) {
        memory->release_zip();
    }
    co_return text;
}

Async<std::vector<std::string>> ArtifactReader::list_files() {
    std::vector<std::string> names;
    const Use list = [&names](ArtifactContents& contents, Worker& /*worker*/) { names = contents.names(); };
    co_await use_in_ranges(list);
    co_return names;
}

Async<std::unique_ptr<ByteSource>> ArtifactReader::read_file(std::string name, std::uint64_t limit) {
    std::optional<Error> refusal;
    std::unique_ptr<ByteSource> file;
    const Use read = [&](ArtifactContents& contents, Worker& /*worker*/) {
        // Not thrown here, where it would be taken for damage and cost a whole download.
        refusal = contents.refusal(name, limit);
        if (!refusal) {
            Spool spool(cache_folder());
            contents.stream(name, [&spool](std::string_view bytes) { spool.append(bytes); });
            file = std::move(spool).finish();
        }
    };
    co_await use_in_ranges(read);
    if (refusal) {
        throw refusal->within(fmt::format("artifact '{}'", m_artifact.name));
    }
    co_return file;
}

Async<std::unique_ptr<ByteSource>> ArtifactReader::read_whole(fs::path spool_folder, std::uint64_t limit) {
    for (int tries = 1; tries <= k_download_tries; ++tries) {
        if (std::unique_ptr<ByteSource> source = co_await download_to_spool(spool_folder, limit)) {
            co_return source;
        }
    }
    throw arrived_damaged(m_artifact);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<std::vector<std::string>> ArtifactReader::extract_to(fs::path folder) {
    require_within(k_max_artifact_bytes);
    std::optional<std::vector<std::string>> names;
    if (m_artifact.size_in_bytes > k_spool_memory_bytes) {
        const std::function<void(Worker&)> work = [&](Worker& worker) {
            names = extract_as_it_arrives(folder, worker);
        };
        co_await Worker::run(work);
    }
    if (!names) {
        const Executor executor = co_await asio::this_coro::executor;
        const Use extract = [&](ArtifactContents& contents, Worker& worker) {
            const auto report = [&](std::uint64_t done, std::uint64_t total) {
                worker.throw_if_cancelled();
                asio::post(executor,
                           [this, done, total] { m_on_progress({TransferProgress::Step::unpacking, done, total}); });
            };
            contents.extract_to(folder, {.on_progress = report});
            names = contents.names();
        };
        // The zip waits on the destination's disk: the temporary folder is often memory.
        co_await use_whole(folder, k_max_artifact_bytes, extract);
    }
    co_return *std::move(names);
}

std::optional<Excerpts> ArtifactReader::read_directory(Worker& worker) {
    Excerpts directory;
    try {
        const Archive archive(directory.record(ranged_source(worker, *m_stored, m_artifact.size_in_bytes)));
    } catch (const Error& error) {
        if (may_whole_download_help(error)) {
            return std::nullopt;
        }
        throw;
    }
    return directory;
}

// A zip's directory is at its end. With that fetched ahead, the files can be unpacked while the rest arrives, and the
// zip itself is never written. The digest vouches for the directory too, since it is compared as it comes by again.
std::optional<std::vector<std::string>> ArtifactReader::extract_as_it_arrives(const fs::path& folder, Worker& worker) {
    const std::optional<Excerpts> directory = read_directory(worker);
    if (!directory) {
        return std::nullopt;
    }

    BytePipe pipe;
    bool is_intact = false;
    bool has_same_directory = true;
    const ByteSink pass_on = [&, offset = std::uint64_t{0}](std::string_view bytes) mutable {
        has_same_directory = has_same_directory && directory->agree_with(offset, bytes);
        offset += bytes.size();
        pipe.write(bytes);
    };
    const std::shared_future<void> downloaded = std::async(std::launch::async, [&] {
        const std::unique_ptr<BytePipe, void (*)(BytePipe*)> closer(&pipe, [](BytePipe* open) { open->close(); });
        worker.await(store_result(download(pass_on, k_max_artifact_bytes), is_intact));
    });
    const auto verify = [&] {
        pipe.drop_the_rest();
        downloaded.get();
        if (!is_intact || !has_same_directory) {
            throw arrived_damaged(m_artifact);
        }
    };
    const auto heed_cancellation = [&](std::uint64_t /*done*/, std::uint64_t /*total*/) {
        worker.throw_if_cancelled();
    };

    try {
        ArtifactContents contents(directory->overlay(pipe.reader(m_artifact.size_in_bytes)), m_artifact.name);
        contents.extract_to(folder, {.on_progress = heed_cancellation, .before_placing = verify});
        return contents.names();
    } catch (const std::exception&) {
        pipe.abandon();
    }
    try {
        downloaded.get();
    } catch (const BytePipe::Abandoned&) {  // NOLINT(bugprone-empty-catch): only the download's own failures are final
    }
    return std::nullopt;
}

Async<> ArtifactReader::use_in_ranges(Use use) {
    if (m_artifact.size_in_bytes >= k_smallest_ranged_bytes) {
        const std::function<void(Worker&)> work = [&](Worker& worker) {
            ArtifactContents contents(Archive(ranged_source(worker, *m_stored, m_artifact.size_in_bytes)));
            use(contents, worker);
        };
        try {
            co_return co_await Worker::run(work);
        } catch (const Error& error) {
            if (!may_whole_download_help(error)) {
                throw;
            }
        }
    }
    co_await use_whole(cache_folder(), k_max_artifact_bytes, std::move(use));
}

Async<> ArtifactReader::use_whole(std::optional<fs::path> spool_folder, std::uint64_t limit, Use use) {
    const std::string context = fmt::format("artifact '{}'", m_artifact.name);
    for (int tries = 1; tries <= k_download_tries; ++tries) {
        std::unique_ptr<ByteSource> source = co_await download_to_spool(spool_folder, limit);
        if (!source) {
            continue;
        }
        const std::function<void(Worker&)> work = [&](Worker& worker) {
            ArtifactContents contents(std::move(source), m_artifact.name);
            use(contents, worker);
        };
        try {
            co_return co_await Worker::run(work);
        } catch (const Error& error) {
            // With the digest right, the fault is in what was uploaded. Without one it may be in the transfer.
            if (expected_sha256(m_artifact) || tries == k_download_tries) {
                throw error.within(context);
            }
        }
    }
    throw arrived_damaged(m_artifact);
}

Async<bool> ArtifactReader::download(ByteSink sink, std::uint64_t limit) {
    require_within(limit);
    Sha256 hash;
    std::uint64_t received = 0;
    const ByteSink take = [&](std::string_view bytes) {
        received += bytes.size();
        if (received > limit) {
            throw over_limit(m_artifact.name, limit);
        }
        hash.update(bytes);
        sink(bytes);
        m_on_progress({TransferProgress::Step::downloading, received, m_artifact.size_in_bytes});
    };
    co_await m_stored->read_all(take);

    const std::optional<std::string> expected = expected_sha256(m_artifact);
    co_return !expected || (received == m_artifact.size_in_bytes && hash.hex() == *expected);
}

Async<std::unique_ptr<ByteSource>> ArtifactReader::download_to_spool(std::optional<fs::path> spool_folder,
                                                                     std::uint64_t limit) {
    Spool spool(std::move(spool_folder));
    const ByteSink keep = [&spool](std::string_view bytes) { spool.append(bytes); };
    const bool is_intact = co_await download(keep, limit);
    co_return is_intact ? std::move(spool).finish() : nullptr;
}

void ArtifactReader::require_within(std::uint64_t limit) const {
    if (expected_sha256(m_artifact) && m_artifact.size_in_bytes > limit) {
        throw over_limit(m_artifact.name, limit);
    }
}

}  // namespace kernelpad
