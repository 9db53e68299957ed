#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/async/memory_budget.hpp"
#include "common/job/artifact.hpp"
#include "launcher/artifacts/range_cache.hpp"
#include "launcher/artifacts/stored_bytes.hpp"

namespace kernelpad {

inline constexpr std::uint64_t k_max_artifact_bytes = 32 * k_gib;
// A smaller artifact is always downloaded whole, since one request is then quicker than several.
inline constexpr std::uint64_t k_smallest_ranged_bytes = 256 * k_kib;

class ArtifactContents;
class Worker;

struct TransferProgress {
    enum class Step { downloading, unpacking };
    Step step = Step::downloading;
    std::uint64_t done = 0;
    std::uint64_t total = 0;
};

// Reads the files of one artifact, either by ranged requests for just the bytes that it needs or from a download of
// the whole. Nothing leaves it unchecked: a whole download must have the index's length and SHA-256, and each member
// of a zip its CRC. An artifact that is no zip counts as one file that has the artifact's name.
class ArtifactReader {
public:
    using OnProgress = std::function<void(const TransferProgress&)>;
    using Files = std::vector<Archive::Entry>;

    ArtifactReader(Artifact artifact, std::unique_ptr<StoredBytes> stored, OnProgress on_progress = {});

    // Each of the next five calls does one whole task, and fetches again what arrives damaged.

    // Downloads the whole artifact and never touches the disk. `limit` bounds both the artifact and the file. With a
    // reservation, the call waits for room in its budget, and leaves the file's size reserved.
    Async<std::string> read_in_memory(std::string name, std::uint64_t limit,
                                      MemoryBudget::Reservation* memory = nullptr);
    // These two use ranges where the storage serves them. Anything large is held in a file in cache_folder().
    Async<std::vector<std::string>> list_files();
    Async<std::unique_ptr<ByteSource>> read_file(std::string name, std::uint64_t limit = k_max_artifact_bytes);
    // Returns the artifact as it is stored. A large one is held in a file in `spool_folder`.
    Async<std::unique_ptr<ByteSource>> read_whole(fs::path spool_folder, std::uint64_t limit);
    // Returns the names of the files. None appears in the folder before all have been checked.
    Async<std::vector<std::string>> extract_to(fs::path folder);

    // A caller that serves many requests opens the artifact once, and then streams its files.

    // Returns nothing if the artifact is small or cannot be read in ranges. It must then be opened whole.
    Async<std::optional<Files>> open_in_ranges();
    Async<Files> open_whole(fs::path spool_folder, std::uint64_t limit);
    // This call blocks, and several threads may make it at once. The sink gets the file's last bytes only if its
    // checksum is right.
    void stream(const std::string& name, Worker& worker, const ByteSink& sink) const;
    [[nodiscard]] std::uint64_t bytes_in_memory() const;
    [[nodiscard]] std::uint64_t bytes_on_disk() const;

private:
    // A task runs on a background thread, and runs again after each fresh download.
    using Task = std::function<void(ArtifactContents&, Worker&)>;

    Async<> run_in_ranges_or_whole(Task task);
    // Returns false if the artifact has to be downloaded whole after all.
    Async<bool> run_in_ranges(std::function<void(Worker&)> work);
    Async<> run_on_whole(std::optional<fs::path> spool_folder, std::uint64_t limit, Task task);
    // Returns null if what arrived does not match the index.
    Async<std::unique_ptr<ByteSource>> download(std::optional<fs::path> spool_folder, std::uint64_t limit);

    [[nodiscard]] std::unique_ptr<ByteSource> ranges(Worker& worker, std::uint64_t read_ahead_bytes) const;

    Artifact m_artifact;
    std::unique_ptr<StoredBytes> m_stored;
    OnProgress m_on_progress;
    // An open artifact has either its whole download here, or its first bytes and its zip's directory.
    std::unique_ptr<ByteSource> m_whole;
    RangeCache m_directory;
};

}  // namespace kernelpad
