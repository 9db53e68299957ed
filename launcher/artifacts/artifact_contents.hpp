#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/zip/archive.hpp"

namespace kernelpad {

// Gives access to the members of a zip, or to the one file of an artifact that was uploaded without one. All calls
// block.
class ArtifactContents {
public:
    explicit ArtifactContents(Archive archive) : m_archive(std::move(archive)) {}
    ArtifactContents(std::unique_ptr<ByteSource> source, std::string artifact_name);

    [[nodiscard]] bool is_zip() const { return m_archive.has_value(); }
    // These list every entry but the folders.
    [[nodiscard]] std::vector<Archive::Entry> files() const;
    [[nodiscard]] std::vector<std::string> names() const;

    // Returns why the file cannot be read, as far as the zip's directory tells.
    [[nodiscard]] std::optional<Error> refusal(const std::string& name, std::uint64_t limit) const;
    // For these two the file must have no refusal().
    [[nodiscard]] std::uint64_t size_of(const std::string& name) const;
    void stream(const std::string& name, const ByteSink& sink);

    void extract_to(const fs::path& folder, const ExtractProgress& on_progress);

private:
    [[nodiscard]] Error missing(const std::string& name) const;

    std::optional<Archive> m_archive;
    std::unique_ptr<ByteSource> m_plain;
    std::string m_name;
};

[[nodiscard]] Error over_limit(std::string_view name, std::uint64_t limit);

}  // namespace kernelpad
