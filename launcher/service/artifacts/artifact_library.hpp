#pragma once

#include <compare>
#include <memory>
#include <string>
#include <vector>

#include "common/http/server.hpp"
#include "launcher/service/artifacts/loading_cache.hpp"
#include "launcher/service/artifacts/open_artifact.hpp"

namespace kernelpad::service {

struct RunKey {
    Backend* backend = nullptr;
    RunId id = 0;
    // Part of the key, so that a finished job never shows an index from before its end.
    bool is_over = false;

    auto operator<=>(const RunKey&) const = default;
};

struct RunIndex {
    std::vector<Artifact> artifacts;
    // {"artifacts":[...]}
    std::string text;
};

// The artifacts of all runs, cached, and with only so much going on at once that jobs keep their share of GitHub's
// connections. What is missing, expired or too busy is Declined.
class ArtifactLibrary {
public:
    explicit ArtifactLibrary(fs::path spool_folder);

    Async<std::shared_ptr<const RunIndex>> index(RunKey run);
    // `name` is an artifact's name or id.
    Async<std::shared_ptr<const OpenArtifact>> open(RunKey run, std::string name);
    // A reply with the file as its body, and no headers yet. The library must outlive it.
    Async<http::Reply> read_file(RunKey run, std::string name, std::string file);

private:
    using IndexCache = LoadingCache<RunKey, const RunIndex>;
    using ArtifactKey = std::tuple<Backend*, RunId, std::uint64_t>;
    using ArtifactCache = LoadingCache<ArtifactKey, const OpenArtifact>;

    struct Opened {
        ArtifactKey key;
        std::shared_ptr<const OpenArtifact> artifact;
    };

    Async<IndexCache::Loaded> load_index(RunKey run);
    Async<Opened> find(RunKey run, std::string name);
    Async<ArtifactCache::Loaded> load_artifact(RunKey run, Artifact artifact);
    Async<> copy_file(Opened opened, std::string file, std::function<void(Worker&, std::string_view)> sink);

    fs::path m_spool_folder;
    IndexCache m_indexes;
    ArtifactCache m_artifacts;
    Semaphore m_listing_turns;
    Semaphore m_lookup_turns;
    Semaphore m_stream_turns;
};

}  // namespace kernelpad::service
