#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "common/zip/archive.hpp"

namespace kernelpad {

// Some stretches of a file. Those that it took to open a zip let it be opened again without fetching anything.
// It must outlive the sources that it makes.
class Excerpts {
public:
    // Reads from `source` only what is not here yet, and keeps that.
    [[nodiscard]] std::unique_ptr<ByteSource> record(std::unique_ptr<ByteSource> source);
    // The same, but keeps nothing, so several threads may do it at once.
    [[nodiscard]] std::unique_ptr<ByteSource> overlay(std::unique_ptr<ByteSource> source) const;

    // Whether the file's `bytes` at `offset` are the same as those that were kept of that place.
    [[nodiscard]] bool agree_with(std::uint64_t offset, std::string_view bytes) const;
    [[nodiscard]] std::uint64_t size() const { return m_size; }

private:
    class Source;

    // From `offset` to the next edge of an excerpt, or `length` bytes if that is less. `kept` is empty in a gap.
    struct Stretch {
        std::size_t length = 0;
        std::string_view kept;
    };
    [[nodiscard]] Stretch stretch_at(std::uint64_t offset, std::size_t length) const;
    void keep(std::uint64_t offset, std::string_view bytes);

    // By offset. They do not overlap.
    std::map<std::uint64_t, std::string> m_excerpts;
    std::uint64_t m_size = 0;
};

}  // namespace kernelpad
