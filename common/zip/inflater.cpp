#include "common/zip/inflater.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "common/base/limits.hpp"

namespace kernelpad {

Inflater::Inflater(Read deflated, std::uint32_t crc)
    : m_deflated(std::move(deflated)),
      m_input(128 * k_kib),
      m_state(std::make_unique<inflate_state>()),
      m_expected_crc(crc) {
    isal_inflate_init(m_state.get());
}

Inflater::~Inflater() = default;

std::size_t Inflater::read(std::span<char> room) {
    inflate_state& state = *m_state;
    auto* const start = reinterpret_cast<std::uint8_t*>(room.data());
    state.next_out = start;
    state.avail_out = room.size();
    for (bool has_input = true; has_input && state.avail_out > 0 && state.block_state != ISAL_BLOCK_FINISH;) {
        if (state.avail_in == 0) {
            state.next_in = reinterpret_cast<std::uint8_t*>(m_input.data());
            state.avail_in = m_deflated(m_input);
            has_input = state.avail_in > 0;
        }
        if (isal_inflate(&state) != ISAL_DECOMP_OK) {
            return 0;
        }
    }
    const std::size_t count = room.size() - state.avail_out;
    m_crc = crc32_gzip_refl(m_crc, start, count);
    return count;
}

}  // namespace kernelpad
