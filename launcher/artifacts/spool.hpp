#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/zip/archive.hpp"

namespace kernelpad {

inline constexpr std::uint64_t k_spool_memory_bytes = 4 * k_mib;

// Holds bytes until they have been checked: in memory while they are few, then in a file without a name,
// which goes away however the process ends.
class Spool {
public:
    // Without a folder, all the bytes stay in memory.
    explicit Spool(std::optional<fs::path> folder) : m_folder(std::move(folder)) {}

    void append(std::string_view bytes);
    [[nodiscard]] std::unique_ptr<ByteSource> finish() &&;

private:
    std::optional<fs::path> m_folder;
    std::string m_memory;
    Descriptor m_file;
};

// Hands `length` bytes from `offset` to the sink, a piece at a time.
void copy_bytes(ByteSource& source, std::uint64_t offset, std::uint64_t length, const ByteSink& sink);

}  // namespace kernelpad
