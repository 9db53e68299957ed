#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/async/worker.hpp"
#include "launcher/artifacts/artifact_contents.hpp"
#include "launcher/artifacts/excerpts.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad::service {

// An artifact whose directory has been read. Any number of requests may read its files at once, through one signed
// link. One that is small, or whose storage serves no ranges, is downloaded and kept whole instead.
class OpenArtifact {
public:
    OpenArtifact(Backend& backend, RunId run, Artifact artifact);

    // One of the two must succeed before anything else is called. The first says whether it did.
    Async<bool> read_directory();
    Async<> download(fs::path spool_folder, std::uint64_t limit);

    // {"files":[{"name","size"}...]}
    [[nodiscard]] const std::string& listing() const { return m_listing; }
    [[nodiscard]] std::optional<std::uint64_t> size_of(std::string_view file) const;
    [[nodiscard]] std::size_t file_count() const { return m_sizes.size(); }

    // Blocks. The sink gets the file's last bytes only if its checksum is right.
    void stream(const std::string& file, Worker& worker, const ByteSink& sink) const;

    [[nodiscard]] std::uint64_t bytes_in_memory() const;
    [[nodiscard]] std::uint64_t bytes_on_disk() const;

private:
    [[nodiscard]] std::unique_ptr<ByteSource> source(Worker& worker) const;
    void list(const ArtifactContents& contents);

    Backend& m_backend;
    RunId m_run;
    Artifact m_artifact;
    std::unique_ptr<StoredBytes> m_stored;
    Excerpts m_directory;
    std::unique_ptr<ByteSource> m_whole;
    std::map<std::string, std::uint64_t, std::less<>> m_sizes;
    std::string m_listing;
};

}  // namespace kernelpad::service
