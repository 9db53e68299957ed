#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/limits.hpp"

namespace kernelpad {

// Supplies the bytes of a zip. Calls block, and what they throw comes out of the Archive call.
class ByteSource {
public:
    virtual ~ByteSource() = default;
    [[nodiscard]] virtual std::uint64_t size() const = 0;
    // Fills all of `buffer`, which ends at or before size().
    virtual void read(std::uint64_t offset, std::span<char> buffer) = 0;
};

[[nodiscard]] std::unique_ptr<ByteSource> memory_source(std::string bytes);
[[nodiscard]] std::unique_ptr<ByteSource> file_source(const fs::path& path);
[[nodiscard]] std::unique_ptr<ByteSource> file_source(Descriptor file);
// The sources above can be read by several threads at once. This gives each a handle, which `source` must outlive.
[[nodiscard]] std::unique_ptr<ByteSource> borrowed_source(ByteSource& source);

using ByteSink = std::function<void(std::string_view)>;

struct ArchiveLimits {
    std::uint64_t entries = 100'000;
    // This limit applies to each call of stream() or extract_to().
    std::uint64_t unpacked_bytes = 32 * k_gib;
};

// Gets the number of bytes that are unpacked so far, and their total. If it throws, the folder stays as it was.
using ExtractProgress = std::function<void(std::uint64_t, std::uint64_t)>;

// Reads a zip that may come from anyone. Each member's length and CRC are checked as it is read.
class Archive {
public:
    struct Entry {
        enum class Kind { file, folder, symlink };
        std::string name;
        Kind kind = Kind::file;
        std::uint64_t size = 0;
        std::uint64_t index = 0;
    };

    // Throws if the bytes are no zip.
    explicit Archive(std::unique_ptr<ByteSource> source, ArchiveLimits limits = {});
    Archive(Archive&&) noexcept;
    Archive& operator=(Archive&&) noexcept;
    ~Archive();

    [[nodiscard]] const std::vector<Entry>& entries() const;
    [[nodiscard]] const Entry* find(std::string_view name) const;

    // The sink may have had part of the member when this throws, but never all of it.
    void stream(const Entry& entry, const ByteSink& sink);
    [[nodiscard]] std::string read(const Entry& entry, std::uint64_t limit);

    // Refuses the whole archive, before it writes anything, if an entry is a symlink or would leave `folder`.
    // No file appears before all have been unpacked and checked. Large files are unpacked side by side, so the source
    // and `on_progress` must bear calls from several threads.
    void extract_to(const fs::path& folder, const ExtractProgress& on_progress = [](std::uint64_t, std::uint64_t) {});

private:
    struct State;

    // libzip's handle serves one thread, so each further thread opens the same bytes again.
    [[nodiscard]] Archive reopen() const;
    [[nodiscard]] const ArchiveLimits& limits() const;

    std::unique_ptr<State> m_state;
};

// These look only at the first four bytes.
[[nodiscard]] bool looks_like_zip(std::string_view start);
[[nodiscard]] bool looks_like_zip(ByteSource& source);

}  // namespace kernelpad
