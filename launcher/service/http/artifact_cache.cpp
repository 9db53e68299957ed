#include "launcher/service/http/artifact_cache.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/async/worker.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/spool.hpp"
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
// A byte on disk counts this many times less against the cache's limit than a byte in memory.
constexpr std::uint64_t k_disk_discount = 64;
constexpr std::uint64_t k_largest_spooled_bytes = k_gib;

// Each of these may use one of the GitHub client's 32 connections. Slow readers can only ever hold up other streams.
constexpr std::size_t k_listings_at_once = 4;
constexpr std::size_t k_lookups_at_once = 8;
constexpr std::size_t k_streams_at_once = 12;
// A larger file is streamed.
constexpr std::uint64_t k_small_file_bytes = 256 * k_kib;
// Each reader holds the zip's directory, so a long one takes more permits.
constexpr std::size_t k_files_per_permit = 10'000;

constexpr Millis k_longest_wait_for_permit = 10s;
// Without a limit, the GitHub client would sit out a rate limit for up to an hour.
constexpr Millis k_longest_lookup = 20s;
constexpr Millis k_longest_download = 5min;

Async<Semaphore::Permit> wait_for_permit(Semaphore& permits, std::size_t count = 1) {
    Semaphore::Permit permit;
    co_await run_until(store_result(permits.acquire(count), permit), steady_now() + k_longest_wait_for_permit);
    if (!permit) {
        throw Declined(Declined::Reason::busy, "too many artifacts are being read at once");
    }
    co_return permit;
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

// A local run can be removed while its index is still cached.
std::unique_ptr<StoredBytes> open_stored(const RunKey& run, const Artifact& artifact) {
    try {
        return run.backend->open_artifact(run.id, artifact);
    } catch (const Error&) {
        throw Declined(Declined::Reason::gone, fmt::format("the artifact '{}' is no longer kept", artifact.name));
    }
}

void fill_listing(CachedArtifact& artifact, const ArtifactReader::Files& files) {
    // Of two files with one name the last counts, as it does when a file is read.
    for (const Archive::Entry& file : files) {
        if (file.kind == Archive::Entry::Kind::symlink) {
            artifact.file_sizes.erase(file.name);
        } else {
            artifact.file_sizes[file.name] = file.size;
        }
    }
    json::array listed;
    for (const auto& [name, size] : artifact.file_sizes) {
        listed.push_back(json::object{{"name", name}, {"size", size}});
    }
    artifact.listing = write_json(json::object{{"files", std::move(listed)}});
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<> write_source(std::shared_ptr<ByteSource> source, http::ReplyWriter& writer) {
    for (std::uint64_t offset = 0; offset < source->size(); offset += k_small_file_bytes) {
        std::string part;
        const std::function<void()> read = [&] {
            copy_bytes(*source, offset, std::min(k_small_file_bytes, source->size() - offset),
                       [&part](std::string_view bytes) { part += bytes; });
        };
        co_await in_background(read);
        co_await writer.write(part);
    }
}

std::uint64_t bytes_in_cache(const CachedArtifact& artifact) {
    // Each name is held in the listing, and again in a node of the map.
    constexpr std::uint64_t listing_copies = 4;
    return (listing_copies * artifact.listing.size()) + artifact.reader.bytes_in_memory() +
           (artifact.reader.bytes_on_disk() / k_disk_discount);
}

}  // namespace

ArtifactCache::ArtifactCache(fs::path spool_folder)
    : m_spool_folder(std::move(spool_folder)),
      m_indexes(k_index_cache),
      m_artifacts(k_artifact_cache),
      m_listing_permits(k_listings_at_once),
      m_lookup_permits(k_lookups_at_once),
      m_stream_permits(k_streams_at_once) {}

Async<std::shared_ptr<const RunIndex>> ArtifactCache::index(RunKey run) {
    const IndexCache::Load load = [this, &run] { return load_index(run); };
    co_return co_await m_indexes.get(run, load);
}

Async<std::shared_ptr<const CachedArtifact>> ArtifactCache::open(RunKey run, std::string name) {
    const Opened opened = co_await find(run, std::move(name));
    co_return opened.artifact;
}

Async<http::Reply> ArtifactCache::read_file(RunKey run, std::string name, std::string file) {
    const Opened opened = co_await find(run, name);
    const auto& sizes = opened.artifact->file_sizes;
    const auto size = sizes.find(file);
    if (size == sizes.end()) {
        throw Declined(Declined::Reason::missing, fmt::format("the artifact '{}' has no file '{}'", name, file));
    }
    const bool is_small = size->second <= k_small_file_bytes;
    const std::shared_ptr<Semaphore> permit =
        co_await wait_for_permit(is_small ? m_lookup_permits : m_stream_permits, 1 + sizes.size() / k_files_per_permit);

    http::Reply reply;
    if (is_small) {
        const auto append = [&reply](Worker& /*worker*/, std::string_view bytes) { reply.response.body += bytes; };
        co_await ask_backend(copy_file(opened, file, append));
    } else {
        reply.length = size->second;
        reply.stream = [this, opened, file, permit](http::ReplyWriter& writer) {
            return copy_file(opened, file,
                             [&writer](Worker& worker, std::string_view bytes) { worker.await(writer.write(bytes)); });
        };
    }
    co_return reply;
}

Async<http::Reply> ArtifactCache::read_zip(RunKey run, std::string name) {
    const std::shared_ptr<const RunIndex> run_index = co_await index(run);
    const Artifact artifact = pick_artifact(*run_index, name);
    http::Reply reply;
    reply.permit = co_await wait_for_permit(m_stream_permits);
    ArtifactReader reader(artifact, open_stored(run, artifact));
    std::unique_ptr<ByteSource> zip;
    co_await ask_backend(store_result(reader.read_whole(m_spool_folder, k_largest_spooled_bytes), zip),
                         k_longest_download);
    reply.length = zip->size();
    reply.stream = std::bind_front(write_source, std::shared_ptr(std::move(zip)));
    co_return reply;
}

Async<ArtifactCache::IndexCache::Loaded> ArtifactCache::load_index(RunKey run) {
    const Semaphore::Permit permit = co_await wait_for_permit(m_listing_permits);
    const auto index = std::make_shared<RunIndex>();
    co_await ask_backend(store_result(run.backend->list_artifacts(run.id), index->artifacts));
    index->text = write_json(index_to_json(index->artifacts));
    const bool is_settled = run.is_over || has_settled(index->artifacts);
    co_return IndexCache::Loaded{index, 2 * index->text.size(),
                                 is_settled ? k_settled_index_life : k_changing_index_life};
}

Async<ArtifactCache::Opened> ArtifactCache::find(RunKey run, std::string name) {
    const std::shared_ptr<const RunIndex> run_index = co_await index(run);
    const Artifact artifact = pick_artifact(*run_index, name);
    const OpenedCache::Load load = [&] { return load_artifact(run, artifact); };
    Opened opened{.key = {run.backend, run.id, artifact.id}};
    opened.artifact = co_await m_artifacts.get(opened.key, load);
    co_return opened;
}

Async<ArtifactCache::OpenedCache::Loaded> ArtifactCache::load_artifact(RunKey run, Artifact artifact) {
    const Semaphore::Permit permit = co_await wait_for_permit(m_lookup_permits);
    const Millis download_limit =
        artifact.size_in_bytes < k_smallest_ranged_bytes ? k_longest_lookup : k_longest_download;
    const auto opened =
        std::make_shared<CachedArtifact>(CachedArtifact{.reader = {artifact, open_stored(run, artifact)}});
    std::optional<ArtifactReader::Files> files;
    co_await ask_backend(store_result(opened->reader.open_in_ranges(), files));
    if (!files) {
        co_await ask_backend(store_result(opened->reader.open_whole(m_spool_folder, k_largest_spooled_bytes), files),
                             download_limit);
    }
    const std::function<void()> list = [&] { fill_listing(*opened, files.value()); };
    co_await in_background(list);
    co_return OpenedCache::Loaded{opened, bytes_in_cache(*opened), k_artifact_life};
}

Async<> ArtifactCache::copy_file(Opened opened, std::string file, std::function<void(Worker&, std::string_view)> sink) {
    bool is_in_sink = false;
    const std::function<void(Worker&)> work = [&](Worker& worker) {
        opened.artifact->reader.stream(file, worker, [&](std::string_view bytes) {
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
