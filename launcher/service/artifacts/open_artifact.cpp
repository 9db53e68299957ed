#include "launcher/service/artifacts/open_artifact.hpp"

#include <fmt/core.h>

#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/artifact_reader.hpp"
#include "launcher/artifacts/ranged_source.hpp"
#include "launcher/artifacts/spool.hpp"

namespace kernelpad::service {
namespace {

// The most that one reader holds of an artifact.
constexpr std::uint64_t k_read_ahead_bytes = 2 * k_mib;

// Reading bytes in memory or in a file changes nothing, so many can share them.
class BorrowedSource final : public ByteSource {
public:
    explicit BorrowedSource(ByteSource& source) : m_source(source) {}

    [[nodiscard]] std::uint64_t size() const override { return m_source.size(); }
    void read(std::uint64_t offset, std::span<char> buffer) override { m_source.read(offset, buffer); }

private:
    ByteSource& m_source;
};

// A local run can be removed while its index is still cached.
std::unique_ptr<StoredBytes> open_stored(Backend& backend, RunId run, const Artifact& artifact) {
    try {
        return backend.open_artifact(run, artifact);
    } catch (const Error&) {
        throw Declined(Declined::Reason::gone, fmt::format("the artifact '{}' is no longer kept", artifact.name));
    }
}

}  // namespace

OpenArtifact::OpenArtifact(Backend& backend, RunId run, Artifact artifact)
    : m_backend(backend),
      m_run(run),
      m_artifact(std::move(artifact)),
      m_stored(open_stored(backend, run, m_artifact)) {}

Async<bool> OpenArtifact::read_directory() {
    if (m_artifact.size_in_bytes < k_smallest_ranged_bytes) {
        co_return false;
    }
    const std::function<void(Worker&)> work = [this](Worker& worker) {
        list(ArtifactContents(m_directory.record(source(worker)), m_artifact.name));
    };
    try {
        co_await Worker::run(work);
        co_return true;
    } catch (const Error& error) {
        if (!may_whole_download_help(error)) {
            throw;
        }
    }
    m_directory = {};
    co_return false;
}

Async<> OpenArtifact::download(fs::path spool_folder, std::uint64_t limit) {
    ArtifactReader reader(m_artifact, open_stored(m_backend, m_run, m_artifact));
    m_whole = co_await reader.read_whole(std::move(spool_folder), limit);
    const std::function<void(Worker&)> work = [this](Worker& worker) {
        list(ArtifactContents(source(worker), m_artifact.name));
    };
    co_await Worker::run(work);
}

std::optional<std::uint64_t> OpenArtifact::size_of(std::string_view file) const {
    const auto found = m_sizes.find(file);
    return found == m_sizes.end() ? std::nullopt : std::optional(found->second);
}

void OpenArtifact::stream(const std::string& file, Worker& worker, const ByteSink& sink) const {
    ArtifactContents contents(m_directory.overlay(source(worker)), m_artifact.name);
    const std::optional<std::string> digest = expected_sha256(m_artifact);
    if (contents.is_zip() || m_whole || !digest) {
        contents.stream(file, sink);
        return;
    }
    // A file that is no zip has no CRC, but it is the whole artifact.
    Sha256 hash;
    std::uint64_t left = m_artifact.size_in_bytes;
    contents.stream(file, [&](std::string_view bytes) {
        hash.update(bytes);
        left -= bytes.size();
        if (left == 0 && hash.hex() != *digest) {
            throw failure(fmt::format("'{}' arrived damaged: its SHA-256 is not what the index says", file));
        }
        sink(bytes);
    });
}

std::uint64_t OpenArtifact::bytes_in_memory() const {
    // A name is held in the listing, and again in a node of the map.
    constexpr std::uint64_t listing_copies = 4;
    return m_directory.size() + listing_copies * m_listing.size() + (m_whole ? m_whole->size() - bytes_on_disk() : 0);
}

std::uint64_t OpenArtifact::bytes_on_disk() const {
    return m_whole && m_whole->size() > k_spool_memory_bytes ? m_whole->size() : 0;
}

std::unique_ptr<ByteSource> OpenArtifact::source(Worker& worker) const {
    if (m_whole) {
        return std::make_unique<BorrowedSource>(*m_whole);
    }
    return ranged_source(worker, *m_stored, m_artifact.size_in_bytes, k_read_ahead_bytes);
}

void OpenArtifact::list(const ArtifactContents& contents) {
    // Of two with one name the last counts, as for ArtifactContents.
    for (const Archive::Entry& file : contents.files()) {
        if (file.kind == Archive::Entry::Kind::symlink) {
            m_sizes.erase(file.name);
        } else {
            m_sizes[file.name] = file.size;
        }
    }
    json::array files;
    for (const auto& [name, size] : m_sizes) {
        files.push_back(json::object{{"name", name}, {"size", size}});
    }
    m_listing = write_json(json::object{{"files", std::move(files)}});
}

}  // namespace kernelpad::service
