#include "launcher/artifacts/artifact_contents.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "launcher/artifacts/spool.hpp"

namespace kernelpad {

ArtifactContents::ArtifactContents(std::unique_ptr<ByteSource> source, std::string artifact_name)
    : m_name(std::move(artifact_name)) {
    if (looks_like_zip(*source)) {
        m_archive.emplace(std::move(source));
    } else {
        m_plain = std::move(source);
    }
}

std::vector<Archive::Entry> ArtifactContents::files() const {
    if (!m_archive) {
        return {{.name = m_name, .size = m_plain->size()}};
    }
    std::vector<Archive::Entry> files = m_archive->entries();
    std::erase_if(files, [](const Archive::Entry& entry) { return entry.kind == Archive::Entry::Kind::folder; });
    return files;
}

std::vector<std::string> ArtifactContents::names() const {
    std::vector<std::string> names;
    for (Archive::Entry& file : files()) {
        names.push_back(std::move(file.name));
    }
    return names;
}

std::optional<Error> ArtifactContents::refusal(const std::string& name, std::uint64_t limit) const {
    const Archive::Entry* entry = m_archive ? m_archive->find(name) : nullptr;
    if (m_archive ? entry == nullptr || entry->kind == Archive::Entry::Kind::folder : name != m_name) {
        return missing(name);
    }
    if (entry != nullptr && entry->kind == Archive::Entry::Kind::symlink) {
        return failure(fmt::format("'{}' is a symlink", name));
    }
    if (size_of(name) > limit) {
        return over_limit(name, limit);
    }
    return std::nullopt;
}

std::uint64_t ArtifactContents::size_of(const std::string& name) const {
    return m_archive ? m_archive->find(name)->size : m_plain->size();
}

void ArtifactContents::stream(const std::string& name, const ByteSink& sink) {
    if (m_archive) {
        m_archive->stream(*m_archive->find(name), sink);
    } else {
        copy_bytes(*m_plain, 0, m_plain->size(), sink);
    }
}

void ArtifactContents::extract_to(const fs::path& folder, const ExtractProgress& on_progress) {
    if (m_archive) {
        m_archive->extract_to(folder, on_progress);
        return;
    }
    if (const std::optional<std::string_view> reason = unsafe_path_reason(m_name)) {
        throw failure(fmt::format("the name '{}' {}", m_name, *reason));
    }
    AtomicFile file(folder / m_name);
    std::uint64_t done = 0;
    stream(m_name, [&](std::string_view bytes) {
        file.write(bytes);
        on_progress(done += bytes.size(), m_plain->size());
    });
    file.commit();
}

Error ArtifactContents::missing(const std::string& name) const {
    constexpr std::size_t most_shown = 10;
    std::vector<std::string> shown = names();
    if (shown.size() > most_shown) {
        shown.resize(most_shown);
        shown.emplace_back("...");
    }
    return failure(
        fmt::format("there is no file '{}'", name),
        fmt::format("{}: {}", m_archive ? "it holds" : "it is no zip, but the one file", fmt::join(shown, ", ")));
}

Error over_limit(std::string_view name, std::uint64_t limit) {
    return failure(fmt::format("'{}' is larger than the limit of {}", name, format_bytes(limit)));
}

}  // namespace kernelpad
