#include "launcher/traces/trace_check.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <optional>
#include <vector>

#include <zlib.h>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"
#include "common/trace/input.hpp"
#include "common/trace/json_events.hpp"

namespace kernelpad {
namespace {

// Far more than Perfetto opens. It bounds the work that a small gzip file can cause.
constexpr std::uint64_t k_most_unpacked_trace_bytes = 16 * k_gib;

// A Perfetto trace is one protobuf field, repeated: the packet. Only the wire format is checked, since each release
// adds kinds of packet. It cannot use tracing::Input, which decodes text.
class PacketWalker {
public:
    explicit PacketWalker(const fs::path& path) : m_file(gzopen(path.c_str(), "rbe"), gzclose) {}

    [[nodiscard]] bool finds_only_packets() {
        constexpr int packet_tag = 0x0A;
        if (!m_file) {
            return false;
        }
        for (int tag = next_byte(); tag >= 0; tag = next_byte()) {
            if (tag != packet_tag || !skip_packet()) {
                return false;
            }
        }
        int status = Z_OK;
        gzerror(m_file.get(), &status);
        return m_position > 0 && status == Z_OK;
    }

private:
    enum WireType { varint = 0, eight_bytes = 1, counted_bytes = 2, four_bytes = 5 };

    bool skip_packet() {
        const std::optional<std::uint64_t> length = next_varint();
        if (!length || !has_room_for(*length)) {
            return false;
        }
        const std::uint64_t end = m_position + *length;
        while (m_position < end) {
            if (!skip_field()) {
                return false;
            }
        }
        return m_position == end;
    }

    bool skip_field() {
        const std::uint64_t tag = next_varint().value_or(0);
        if (tag >> 3 == 0) {
            return false;
        }
        switch (tag & 7) {
        case varint:
            return next_varint().has_value();
        case eight_bytes:
            return skip(8);
        case counted_bytes:
            return skip(next_varint().value_or(UINT64_MAX));
        case four_bytes:
            return skip(4);
        default:
            return false;
        }
    }

    bool skip(std::uint64_t count) {
        if (!has_room_for(count)) {
            return false;
        }
        for (const std::uint64_t end = m_position + count; m_position < end;) {
            const auto wanted = static_cast<unsigned>(std::min<std::uint64_t>(end - m_position, m_skipped.size()));
            const int taken = gzread(m_file.get(), m_skipped.data(), wanted);
            if (taken <= 0) {
                return false;
            }
            m_position += taken;
        }
        return true;
    }

    std::optional<std::uint64_t> next_varint() {
        std::uint64_t value = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            const int byte = next_byte();
            if (byte < 0) {
                break;
            }
            value |= static_cast<std::uint64_t>(byte & 0x7F) << shift;
            if (byte < 0x80) {
                return value;
            }
        }
        return std::nullopt;
    }

    int next_byte() {
        const int byte = gzgetc(m_file.get());
        m_position += byte >= 0 ? 1 : 0;
        return byte;
    }

    [[nodiscard]] bool has_room_for(std::uint64_t count) const {
        return count <= k_most_unpacked_trace_bytes && m_position + count <= k_most_unpacked_trace_bytes;
    }

    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> m_file;
    std::uint64_t m_position = 0;
    std::array<char, 16'384> m_skipped{};
};

class EventCheck final : public tracing::JsonEventSink {
public:
    void property(std::string_view /*key*/, tracing::JsonText /*value*/) override {}

    void event(std::span<const tracing::JsonMember> members, std::span<const tracing::JsonMember> /*args*/) override {
        // Some writers end their list with {}.
        if (!members.empty() && std::ranges::count(members, "ph", &tracing::JsonMember::key) == 0) {
            throw bad_input("an event has no ph");
        }
    }
};

// zlib's file reader passes over what follows the last gzip member, which could be a whole zip.
bool has_bytes_after_gzip(const fs::path& path) {
    z_stream stream{};
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) {
        throw failure("cannot start zlib");
    }
    const std::unique_ptr<z_stream, int (*)(z_streamp)> owner(&stream, inflateEnd);
    std::ifstream file(path, std::ios::binary);
    std::vector<char> packed(64 * k_kib);
    std::vector<Bytef> unpacked(256 * k_kib);
    bool is_gzip = false;
    int status = Z_OK;
    while (status == Z_OK || status == Z_STREAM_END) {
        if (stream.avail_in == 0) {
            stream.next_in = reinterpret_cast<Bytef*>(packed.data());
            stream.avail_in = file.read(packed.data(), std::ssize(packed)).gcount();
        }
        if (status == Z_STREAM_END) {
            if (stream.avail_in == 0) {
                return false;
            }
            is_gzip = true;
            inflateReset(&stream);
        }
        stream.next_out = unpacked.data();
        stream.avail_out = unpacked.size();
        status = inflate(&stream, Z_NO_FLUSH);
    }
    return is_gzip;
}

}  // namespace

void require_trace(const fs::path& path) {
    if (!PacketWalker(path).finds_only_packets()) {
        tracing::ReadAllowance allowance{.bytes = k_most_unpacked_trace_bytes};
        tracing::Input input(path, allowance);
        EventCheck check;
        parse_json_events([&] { return input.next(); }, check);
    }
    if (has_bytes_after_gzip(path)) {
        throw bad_input("other bytes follow its gzip stream");
    }
}

}  // namespace kernelpad
