#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/job/artifact.hpp"
#include "launcher/artifacts/memory_budget.hpp"
#include "launcher/artifacts/stored_bytes.hpp"

namespace kernelpad {

inline constexpr std::uint64_t k_max_artifact_bytes = 32 * k_gib;

class ArtifactContents;
class Excerpts;
class Worker;

struct TransferProgress {
    enum class Step { downloading, unpacking };
    Step step = Step::downloading;
    std::uint64_t done = 0;
    std::uint64_t total = 0;
};

// Reads the files of one artifact. Nothing leaves it unchecked: a whole download must have the index's length and
// SHA-256, each member its CRC, and what arrives damaged is fetched again.
// An artifact that is no zip counts as one file that has the artifact's name.
class ArtifactReader {
public:
    using OnProgress = std::function<void(const TransferProgress&)>;

    ArtifactReader(Artifact artifact, std::unique_ptr<StoredBytes> stored, OnProgress on_progress = {});

    // Downloads the whole artifact into memory; the disk is never touched. `limit` bounds it and the file.
    // With a share, what is large waits for room. The caller releases the share.
    Async<std::string> read_in_memory(std::string name, std::uint64_t limit, MemoryBudget::Share* memory = nullptr);

    // These two move only the bytes they need, where the storage allows. What is large waits in cache_folder().
    Async<std::vector<std::string>> list_files();
    Async<std::unique_ptr<ByteSource>> read_file(std::string name, std::uint64_t limit = k_max_artifact_bytes);

    // The artifact as it is stored. What is large waits in `spool_folder`.
    Async<std::unique_ptr<ByteSource>> read_whole(fs::path spool_folder, std::uint64_t limit);

    // Returns the names of the files. None appears in the folder before all have been checked.
    Async<std::vector<std::string>> extract_to(fs::path folder);

private:
    // Called in the background, and again after each fresh download.
    using Use = std::function<void(ArtifactContents&, Worker&)>;

    Async<> use_in_ranges(Use use);
    Async<> use_whole(std::optional<fs::path> spool_folder, std::uint64_t limit, Use use);
    // These two give nothing if the artifact has to be downloaded first after all.
    std::optional<Excerpts> read_directory(Worker& worker);
    std::optional<std::vector<std::string>> extract_as_it_arrives(const fs::path& folder, Worker& worker);

    // False or null if it does not match the index.
    Async<bool> download(ByteSink sink, std::uint64_t limit);
    Async<std::unique_ptr<ByteSource>> download_to_spool(std::optional<fs::path> spool_folder, std::uint64_t limit);
    void require_within(std::uint64_t limit) const;

    Artifact m_artifact;
    std::unique_ptr<StoredBytes> m_stored;
    OnProgress m_on_progress;
};

}  // namespace kernelpad
