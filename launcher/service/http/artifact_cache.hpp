#pragma once

#include <compare>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/http/server.hpp"
#include "launcher/artifacts/artifact_reader.hpp"
#include "launcher/launch/backend.hpp"
#include "launcher/service/http/loading_cache.hpp"

namespace kernelpad::service {

struct RunKey {
    Backend* backend = nullptr;
    RunId id = 0;
    // This is part of the key, so that a finished job never shows an index from before its end.
    bool is_over = false;

    auto operator<=>(const RunKey&) const = default;
};

struct RunIndex {
    std::vector<Artifact> artifacts;
    // The reply to a request for the index: {"artifacts":[...]}
    std::string text;
};

// An artifact that has been opened. Any number of requests may stream its files at once, through one signed link.
struct CachedArtifact {
    ArtifactReader reader;
    std::map<std::string, std::uint64_t, std::less<>> file_sizes;
    // The reply to a request for the files: {"files":[{"name","size"}...]}
    std::string listing;
};

// Caches the indexes and the opened artifacts of all runs. It limits how many requests it makes at once, so that jobs
// still get connections to GitHub. It throws Declined for what is missing or expired, and when it is too busy.
class ArtifactCache {
public:
    explicit ArtifactCache(fs::path spool_folder);

    Async<std::shared_ptr<const RunIndex>> index(RunKey run);
    // `name` is an artifact's name or id.
    Async<std::shared_ptr<const CachedArtifact>> open(RunKey run, std::string name);
    // Returns a reply with the file as its body, and no headers yet. The cache must outlive it.
    Async<http::Reply> read_file(RunKey run, std::string name, std::string file);
    // Returns such a reply with the whole artifact, as it is stored.
    Async<http::Reply> read_zip(RunKey run, std::string name);

private:
    using IndexCache = LoadingCache<RunKey, const RunIndex>;
    using ArtifactKey = std::tuple<Backend*, RunId, std::uint64_t>;
    using OpenedCache = LoadingCache<ArtifactKey, const CachedArtifact>;

    struct Opened {
        ArtifactKey key;
        std::shared_ptr<const CachedArtifact> artifact;
    };

    Async<IndexCache::Loaded> load_index(RunKey run);
    Async<Opened> find(RunKey run, std::string name);
    Async<OpenedCache::Loaded> load_artifact(RunKey run, Artifact artifact);
    Async<> copy_file(Opened opened, std::string file, std::function<void(Worker&, std::string_view)> sink);

    fs::path m_spool_folder;
    IndexCache m_indexes;
    OpenedCache m_artifacts;
    Semaphore m_listing_permits;
    Semaphore m_lookup_permits;
    Semaphore m_stream_permits;
};

}  // namespace kernelpad::service
