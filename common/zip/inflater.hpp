#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

struct inflate_state;  // NOLINT(*-naming): ISA-L's name

namespace kernelpad {

// Inflates a zip's member and checks its CRC, with ISA-L, which does both several times faster than libzip's zlib.
class Inflater {
public:
    // The function fills some of the room and returns how much. It returns 0 at the end.
    using Read = std::function<std::size_t(std::span<char>)>;

    Inflater(Read deflated, std::uint32_t crc);
    ~Inflater();

    // Returns how much of the room it has filled, or 0 at the end. Damaged data ends early.
    std::size_t read(std::span<char> room);
    // Call this after read() has returned 0.
    [[nodiscard]] bool has_right_crc() const { return m_crc == m_expected_crc; }

private:
    Read m_deflated;
    std::vector<char> m_input;
    std::unique_ptr<inflate_state> m_state;
    std::uint32_t m_expected_crc;
    std::uint32_t m_crc = 0;
};

}  // namespace kernelpad
