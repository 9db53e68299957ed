#include "launcher/service/artifacts/artifact_library.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/ranged_source.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {
namespace {

using namespace std::chrono_literals;

constexpr CacheLimits k_index_cache{.entries = 4096, .bytes = 16 * k_mib, .failure_life = 2s};
constexpr Millis k_changing_index_life = 2s;
constexpr Millis k_settled_index_life = 60s;
// A run that is no job of ours counts as over when it has uploaded nothing for this long.
constexpr auto k_settling_time = 1h;

// An artifact never changes.
constexpr CacheLimits k_artifact_cache{.entries = 256, .bytes = 32 * k_mib, .failure_life = 2s};
constexpr Millis k_artifact_life = 10min;
// So many bytes on disk weigh as much in the cache as one in memory.
constexpr std::uint64_t k_disk_discount = 64;
constexpr std::uint64_t k_largest_spooled_bytes = k_gib;

// Each may use one of the GitHub client's 32 connections. Slow readers can only ever hold up other streams.
constexpr std::size_t k_listings_at_once = 4;
constexpr std::size_t k_lookups_at_once = 8;
constexpr std::size_t k_streams_at_once = 12;
// A larger file is streamed.
constexpr std::uint64_t k_small_file_bytes = 256 * k_kib;
// Each reader holds the zip's directory, so a long one takes more turns.
constexpr std::size_t k_files_per_turn = 10'000;

constexpr Millis k_longest_wait_for_turn = 10s;
// The client would sit out a rate limit for up to an hour.
constexpr Millis k_longest_lookup = 20s;
constexpr Millis k_longest_download = 5min;

Async<Semaphore::Permit> wait_for_turn(Semaphore& turns, std::size_t count = 1) {
    Semaphore::Permit turn;
    co_await run_until(store_result(turns.acquire(count), turn), steady_now() + k_longest_wait_for_turn);
    if (!turn) {
        throw Declined(Declined::Reason::busy, "too many artifacts are being read at once");
    }
    co_return turn;
}

Async<> ask_backend(Async<> work, Millis limit = k_longest_lookup) {
    const bool is_done = co_await run_until(std::move(work), steady_now() + limit);
    if (!is_done) {
        throw Declined(Declined::Reason::busy, "the artifact's store did not answer in time");
    }
}

bool has_settled(const std::vector<Artifact>& artifacts) {
    const WallTime long_ago = wall_now() - k_settling_time;
    const auto is_old = [long_ago](const Artifact& artifact) { return artifact.created_at < long_ago; };
    return !artifacts.empty() && std::ranges::all_of(artifacts, is_old);
}

Artifact pick_artifact(const RunIndex& index, std::string_view name) {
    try {
        return require_artifact(index.artifacts, name);
    } catch (const Error& error) {
        const bool has_expired = find_artifact(index.artifacts, name) != nullptr;
        throw Declined(has_expired ? Declined::Reason::gone : Declined::Reason::missing, error);
    }
}

}  // namespace

ArtifactLibrary::ArtifactLibrary(fs::path spool_folder)
    : m_spool_folder(std::move(spool_folder)),
      m_indexes(k_index_cache),
      m_artifacts(k_artifact_cache),
      m_listing_turns(k_listings_at_once),
      m_lookup_turns(k_lookups_at_once),
      m_stream_turns(k_streams_at_once) {}

Async<std::shared_ptr<const RunIndex>> ArtifactLibrary::index(RunKey run) {
    const IndexCache::Load load = [this, &run] { return load_index(run); };
    co_return co_await m_indexes.get(run, load);
}

Async<std::shared_ptr<const OpenArtifact>> ArtifactLibrary::open(RunKey run, std::string name) {
    const Opened opened = co_await find(run, std::move(name));
    co_return opened.artifact;
}

Async<http::Reply> ArtifactLibrary::read_file(RunKey run, std::string name, std::string file) {
    const Opened opened = co_await find(run, name);
    const std::optional<std::uint64_t> size = opened.artifact->size_of(file);
    if (!size) {
        throw Declined(Declined::Reason::missing, fmt::format("the artifact '{}' has no file '{}'", name, file));
    }
    const bool is_small = *size <= k_small_file_bytes;
    const std::shared_ptr<Semaphore> turn = co_await wait_for_turn(
        is_small ? m_lookup_turns : m_stream_turns, 1 + opened.artifact->file_count() / k_files_per_turn);

    http::Reply reply;
    if (is_small) {
        const auto append = [&reply](Worker& /*worker*/, std::string_view bytes) { reply.response.body += bytes; };
        co_await ask_backend(copy_file(opened, file, append));
    } else {
        reply.length = size;
        reply.stream = [this, opened, file, turn](http::ReplyWriter& writer) {
            return copy_file(opened, file,
                             [&writer](Worker& worker, std::string_view bytes) { worker.await(writer.write(bytes)); });
        };
    }
    co_return reply;
}

Async<ArtifactLibrary::IndexCache::Loaded> ArtifactLibrary::load_index(RunKey run) {
    const Semaphore::Permit turn = co_await wait_for_turn(m_listing_turns);
    const auto index = std::make_shared<RunIndex>();
    co_await ask_backend(store_result(run.backend->list_artifacts(run.id), index->artifacts));
    index->text = write_json(index_to_json(index->artifacts));
    const bool is_settled = run.is_over || has_settled(index->artifacts);
    co_return IndexCache::Loaded{index, 2 * index->text.size(),
                                 is_settled ? k_settled_index_life : k_changing_index_life};
}

Async<ArtifactLibrary::Opened> ArtifactLibrary::find(RunKey run, std::string name) {
    const std::shared_ptr<const RunIndex> run_index = co_await index(run);
    const Artifact artifact = pick_artifact(*run_index, name);
    const ArtifactCache::Load load = [&] { return load_artifact(run, artifact); };
    Opened opened{.key = {run.backend, run.id, artifact.id}};
    opened.artifact = co_await m_artifacts.get(opened.key, load);
    co_return opened;
}

Async<ArtifactLibrary::ArtifactCache::Loaded> ArtifactLibrary::load_artifact(RunKey run, Artifact artifact) {
    const Semaphore::Permit turn = co_await wait_for_turn(m_lookup_turns);
    const Millis download_limit =
        artifact.size_in_bytes < k_smallest_ranged_bytes ? k_longest_lookup : k_longest_download;
    const auto opened = std::make_shared<OpenArtifact>(*run.backend, run.id, std::move(artifact));
    bool has_directory = false;
    co_await ask_backend(store_result(opened->read_directory(), has_directory));
    if (!has_directory) {
        co_await ask_backend(opened->download(m_spool_folder, k_largest_spooled_bytes), download_limit);
    }
    const std::uint64_t weight = opened->bytes_in_memory() + opened->bytes_on_disk() / k_disk_discount;
    co_return ArtifactCache::Loaded{opened, weight, k_artifact_life};
}

Async<> ArtifactLibrary::copy_file(Opened opened, std::string file,
                                   std::function<void(Worker&, std::string_view)> sink) {
    bool is_in_sink = false;
    const std::function<void(Worker&)> work = [&](Worker& worker) {
        opened.artifact->stream(file, worker, [&](std::string_view bytes) {
            is_in_sink = true;
            sink(worker, bytes);
            is_in_sink = false;
        });
    };
    try {
        co_await Worker::run(work);
    } catch (const Error& error) {
        if (!is_in_sink && error.kind() != ErrorKind::interrupted) {
            // A stream can only be cut. The next request starts afresh, and so gets a status that tells the cause.
            m_artifacts.forget(opened.key);
            log(fmt::format("cannot serve an artifact's file: {}", error.what()));
        }
        throw;
    }
}

}  // namespace kernelpad::service
