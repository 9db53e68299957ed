#include "launcher/index/artifact_reader.hpp"

#include <algorithm>

#include <boost/asio/post.hpp>
#include <fmt/format.h>

#include "common/crypto.hpp"
#include "common/environment.hpp"
#include "common/error.hpp"
#include "common/net/pipelined_sink.hpp"
#include "common/text.hpp"
#include "launcher/index/ranged_source.hpp"
#include "launcher/index/spool.hpp"

namespace kernelpad {
namespace {

constexpr int k_download_tries = 4;
// Below this one request beats several.
constexpr std::uint64_t k_smallest_ranged_bytes = 256 * k_kib;

std::optional<std::string> expected_sha256(const Artifact& artifact) {
    constexpr std::string_view prefix = "sha256:";
    if (!artifact.digest || !artifact.digest->starts_with(prefix)) {
        return std::nullopt;
    }
    return to_lower(artifact.digest->substr(prefix.size()));
}

Error over_limit(std::string_view name, std::uint64_t limit) {
    return failure(fmt::format("'{}' is larger than the limit of {}", name, format_bytes(limit)));
}

}  // namespace

// A zip's members, or the one file of an artifact that was uploaded as it is.
class ArtifactReader::Contents {
public:
    explicit Contents(Archive archive) : m_archive(std::move(archive)) {}

    Contents(std::unique_ptr<ByteSource> source, std::string artifact_name) : m_name(std::move(artifact_name)) {
        if (looks_like_zip(*source)) {
            m_archive.emplace(std::move(source));
        } else {
            m_plain = std::move(source);
        }
    }

    [[nodiscard]] std::vector<std::string> files() const {
        if (!m_archive) {
            return {m_name};
        }
        std::vector<std::string> names;
        for (const Archive::Entry& entry : m_archive->entries()) {
            if (entry.kind != Archive::Entry::Kind::folder) {
                names.push_back(entry.name);
            }
        }
        return names;
    }

    // Why the file cannot be had, as far as the directory tells.
    [[nodiscard]] std::optional<Error> refusal(const std::string& name, std::uint64_t limit) const {
        const Archive::Entry* entry = m_archive ? m_archive->find(name) : nullptr;
        if (m_archive ? entry == nullptr || entry->kind == Archive::Entry::Kind::folder : name != m_name) {
            return missing(name);
        }
        if (entry != nullptr && entry->kind == Archive::Entry::Kind::symlink) {
            return failure(fmt::format("'{}' is a symlink", name));
        }
        if ((entry != nullptr ? entry->size : m_plain->size()) > limit) {
            return over_limit(name, limit);
        }
        return std::nullopt;
    }

    // The file must have no refusal().
    void stream(const std::string& name, const ByteSink& sink) {
        if (m_archive) {
            m_archive->stream(*m_archive->find(name), sink);
        } else {
            copy_bytes(*m_plain, 0, m_plain->size(), sink);
        }
    }

    void extract_to(const fs::path& folder, const std::function<void(std::uint64_t, std::uint64_t)>& on_progress) {
        if (m_archive) {
            m_archive->extract_to(folder, on_progress);
            return;
        }
        if (const std::optional<std::string_view> reason = unsafe_path_reason(m_name)) {
            throw failure(fmt::format("the name '{}' {}", m_name, *reason));
        }
        AtomicFile file(folder / m_name);
        stream(m_name, [&file](std::string_view bytes) { file.write(bytes); });
        file.commit();
    }

private:
    [[nodiscard]] Error missing(const std::string& name) const {
        constexpr std::size_t most_shown = 10;
        std::vector<std::string> names = files();
        if (names.size() > most_shown) {
            names.resize(most_shown);
            names.emplace_back("...");
        }
        return failure(
            fmt::format("there is no file '{}'", name),
            fmt::format("{}: {}", m_archive ? "it holds" : "it is no zip, but the one file", fmt::join(names, ", ")));
    }

    std::optional<Archive> m_archive;
    std::unique_ptr<ByteSource> m_plain;
    std::string m_name;
};

ArtifactReader::ArtifactReader(Artifact artifact, std::unique_ptr<StoredBytes> stored, OnProgress on_progress)
    : m_artifact(std::move(artifact)),
      m_stored(std::move(stored)),
      m_on_progress(on_progress ? std::move(on_progress) : [](const TransferProgress&) {}) {}

Async<std::string> ArtifactReader::read_in_memory(std::string name, std::uint64_t limit) {
    std::string text;
    const Use read = [&](Contents& contents) {
        if (const std::optional<Error> refusal = contents.refusal(name, limit)) {
            throw Error(*refusal);
        }
        text.clear();
        contents.stream(name, [&text](std::string_view bytes) { text.append(bytes); });
    };
    co_await use_whole(std::nullopt, limit, read);
    co_return text;
}

Async<std::vector<std::string>> ArtifactReader::list_files() {
    std::vector<std::string> names;
    const Use list = [&names](const Contents& contents) { names = contents.files(); };
    co_await use_in_ranges(list);
    co_return names;
}

Async<std::unique_ptr<ByteSource>> ArtifactReader::read_file(std::string name, std::uint64_t limit) {
    std::optional<Error> refusal;
    std::unique_ptr<ByteSource> file;
    const Use read = [&](Contents& contents) {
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

Async<std::vector<std::string>> ArtifactReader::extract_to(fs::path folder) {
    const Executor executor = co_await asio::this_coro::executor;
    const auto report = [&](std::uint64_t done, std::uint64_t total) {
        asio::post(executor, [this, done, total] { m_on_progress({TransferProgress::Step::unpacking, done, total}); });
    };
    std::vector<std::string> names;
    const Use extract = [&](Contents& contents) {
        contents.extract_to(folder, report);
        names = contents.files();
    };
    // The zip waits on the destination's disk: the temporary folder is often memory.
    co_await use_whole(folder, k_max_artifact_bytes, extract);
    co_return names;
}

Async<> ArtifactReader::use_in_ranges(Use use) {
    if (m_artifact.size_in_bytes >= k_smallest_ranged_bytes) {
        const Executor executor = co_await asio::this_coro::executor;
        const std::function<void()> work = [&] {
            Contents contents(Archive(ranged_source(executor, *m_stored, m_artifact.size_in_bytes)));
            use(contents);
        };
        try {
            co_return co_await in_background(work);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
            // No ranges, no zip or damage: the whole download copes with each, or fails with the true cause.
        }
    }
    co_await use_whole(cache_folder(), k_max_artifact_bytes, std::move(use));
}

Async<> ArtifactReader::use_whole(std::optional<fs::path> spool_folder, std::uint64_t limit, Use use) {
    const std::string context = fmt::format("artifact '{}'", m_artifact.name);
    for (int tries = 1; tries <= k_download_tries; ++tries) {
        std::unique_ptr<ByteSource> source = co_await download(spool_folder, limit);
        if (!source) {
            continue;
        }
        const std::function<void()> work = [&] {
            Contents contents(std::move(source), m_artifact.name);
            use(contents);
        };
        try {
            co_return co_await in_background(work);
        } catch (const Error& error) {
            // With the digest right, the fault is in what was uploaded. Without one it may be in the transfer.
            if (expected_sha256(m_artifact) || tries == k_download_tries) {
                throw error.within(context);
            }
        }
    }
    throw failure(fmt::format("{} arrived damaged {} times: its length or SHA-256 is not what the index says", context,
                              k_download_tries),
                  "try again later, and suspect any proxy in between");
}

Async<std::unique_ptr<ByteSource>> ArtifactReader::download(std::optional<fs::path> spool_folder, std::uint64_t limit) {
    // Old uploaders give no digest, and a size that is not the zip's.
    const std::optional<std::string> expected = expected_sha256(m_artifact);
    if (expected && m_artifact.size_in_bytes > limit) {
        throw over_limit(m_artifact.name, limit);
    }

    Spool spool(std::move(spool_folder));
    Sha256 hash;
    PipelinedSink store([&](std::string_view bytes) {
        hash.update(bytes);
        spool.append(bytes);
    });
    std::uint64_t received = 0;
    const ByteSink keep = [&](std::string_view bytes) {
        received += bytes.size();
        if (received > limit) {
            throw over_limit(m_artifact.name, limit);
        }
        store.write(bytes);
        m_on_progress({TransferProgress::Step::downloading, received, m_artifact.size_in_bytes});
    };
    co_await m_stored->read_all(keep);
    store.finish();

    if (expected && (received != m_artifact.size_in_bytes || hash.hex() != *expected)) {
        co_return nullptr;
    }
    co_return std::move(spool).finish();
}

}  // namespace kernelpad
