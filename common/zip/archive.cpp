#include "common/zip/archive.hpp"

#include <algorithm>
#include <exception>
#include <optional>
#include <utility>

#include <fmt/core.h>
#include <sys/stat.h>
#include <zip.h>

#include "common/base/error.hpp"
#include "common/text/text.hpp"
#include "common/zip/inflater.hpp"

namespace kernelpad {
namespace {

// Presents a ByteSource to libzip. An exception cannot pass through C, so it waits here.
class SourceAdapter {
public:
    explicit SourceAdapter(std::unique_ptr<ByteSource> source) : m_source(std::move(source)) {
        zip_error_init(&m_error);
    }
    SourceAdapter(const SourceAdapter&) = delete;
    SourceAdapter& operator=(const SourceAdapter&) = delete;
    ~SourceAdapter() { zip_error_fini(&m_error); }

    static zip_int64_t callback(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
        auto& self = *static_cast<SourceAdapter*>(state);
        try {
            return self.answer(data, length, command);
        } catch (...) {
            self.m_thrown = std::current_exception();
            zip_error_set(&self.m_error, ZIP_ER_READ, 0);
            return -1;
        }
    }

    [[nodiscard]] ByteSource& source() const { return *m_source; }

    // Throws what the source threw, if anything, and otherwise libzip's own complaint.
    [[noreturn]] void fail(const std::string& action, const std::string& cause) {
        if (m_thrown) {
            std::rethrow_exception(std::exchange(m_thrown, nullptr));
        }
        throw failure(fmt::format("cannot {}: {}", action, cause));
    }

private:
    zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) {
        switch (command) {
        case ZIP_SOURCE_READ:
            length = std::min(length, m_source->size() - m_offset);
            if (length > 0) {
                m_source->read(m_offset, {static_cast<char*>(data), length});
            }
            m_offset += length;
            return static_cast<zip_int64_t>(length);
        case ZIP_SOURCE_SEEK: {
            const zip_int64_t offset =
                zip_source_seek_compute_offset(m_offset, m_source->size(), data, length, &m_error);
            m_offset = offset < 0 ? m_offset : offset;
            return offset < 0 ? -1 : 0;
        }
        case ZIP_SOURCE_TELL:
            return static_cast<zip_int64_t>(m_offset);
        case ZIP_SOURCE_STAT: {
            auto* status = static_cast<zip_stat_t*>(data);
            zip_stat_init(status);
            status->size = m_source->size();
            status->valid = ZIP_STAT_SIZE;
            return sizeof(zip_stat_t);
        }
        case ZIP_SOURCE_ERROR:
            return zip_error_to_data(&m_error, data, length);
        case ZIP_SOURCE_SUPPORTS:
            return ZIP_SOURCE_SUPPORTS_SEEKABLE;
        default:
            return 0;
        }
    }

    std::unique_ptr<ByteSource> m_source;
    std::uint64_t m_offset = 0;
    zip_error_t m_error{};
    std::exception_ptr m_thrown;
};

zip_t* open_zip(SourceAdapter& adapter) {
    zip_error_t error;
    zip_error_init(&error);
    const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> error_owner(&error, zip_error_fini);
    zip_source_t* source = zip_source_function_create(SourceAdapter::callback, &adapter, &error);
    zip_t* zip = source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, &error);
    if (zip == nullptr) {
        zip_source_free(source);
        adapter.fail("open the zip", zip_error_strerror(&error));
    }
    return zip;
}

// Reads the unpacked bytes of one member.
class MemberReader {
public:
    MemberReader(zip_t* zip, SourceAdapter& adapter, const Archive::Entry& entry)
        : m_adapter(adapter), m_action(fmt::format("read '{}' from the zip", entry.name)) {
        // For a small member, setting up ISA-L costs more than it saves.
        zip_stat_t status;
        if (entry.size >= 64 * k_kib && zip_stat_index(zip, entry.index, 0, &status) == 0 &&
            status.comp_method == ZIP_CM_DEFLATE) {
            m_inflater.emplace([this](std::span<char> room) { return read_from_libzip(room); }, status.crc);
        }
        m_file.reset(zip_fopen_index(zip, entry.index, m_inflater ? ZIP_FL_COMPRESSED : 0));
        if (!m_file) {
            fail(zip_strerror(zip));
        }
    }

    // Fills some of the room, or throws.
    std::size_t read_some(std::span<char> room) {
        const std::size_t count = read(room);
        if (count == 0) {
            fail("it is damaged, or shorter than the zip states");
        }
        return count;
    }

    // libzip tells of a bad CRC only on the read after the last byte.
    void check_end() {
        if (char beyond = 0; read({&beyond, 1}) > 0) {
            fail("it is longer than the zip states");
        }
        if (m_inflater && !m_inflater->has_right_crc()) {
            fail("CRC error");
        }
    }

private:
    std::size_t read(std::span<char> room) { return m_inflater ? m_inflater->read(room) : read_from_libzip(room); }

    std::size_t read_from_libzip(std::span<char> room) {
        const zip_int64_t count = zip_fread(m_file.get(), room.data(), room.size());
        if (count < 0) {
            fail(zip_file_strerror(m_file.get()));
        }
        return count;
    }

    [[noreturn]] void fail(const std::string& cause) { m_adapter.fail(m_action, cause); }

    SourceAdapter& m_adapter;
    std::string m_action;
    std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> m_file{nullptr, zip_fclose};
    std::optional<Inflater> m_inflater;
};

Archive::Entry::Kind kind_of(zip_t* zip, std::uint64_t index, std::string_view name) {
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    zip_file_get_external_attributes(zip, index, 0, &system, &attributes);
    if (system == ZIP_OPSYS_UNIX && S_ISLNK(attributes >> 16)) {
        return Archive::Entry::Kind::symlink;
    }
    return name.ends_with('/') ? Archive::Entry::Kind::folder : Archive::Entry::Kind::file;
}

void require_within(std::uint64_t size, std::uint64_t limit, std::string_view what) {
    if (size > limit) {
        throw failure(fmt::format("{} unpacks to more than the limit of {}", what, format_bytes(limit)));
    }
}

}  // namespace

struct Archive::State {
    State(std::unique_ptr<ByteSource> source, ArchiveLimits archive_limits)
        : limits(archive_limits), adapter(std::move(source)), zip(open_zip(adapter), zip_discard) {}

    ArchiveLimits limits;
    SourceAdapter adapter;
    std::unique_ptr<zip_t, void (*)(zip_t*)> zip;
    std::vector<Entry> entries;
};

Archive::Archive(std::unique_ptr<ByteSource> source, ArchiveLimits limits) {
    // libzip would take no bytes at all for an archive without entries.
    if (source->size() == 0) {
        throw failure("cannot open the zip: it is empty");
    }
    m_state = std::make_unique<State>(std::move(source), limits);
    zip_t* zip = m_state->zip.get();
    const auto count = static_cast<std::uint64_t>(zip_get_num_entries(zip, 0));
    if (count > limits.entries) {
        throw failure(fmt::format("the zip has {} entries, more than the limit of {}", count, limits.entries));
    }
    for (std::uint64_t index = 0; index < count; ++index) {
        zip_stat_t status;
        if (zip_stat_index(zip, index, 0, &status) != 0) {
            m_state->adapter.fail("list the zip", zip_strerror(zip));
        }
        m_state->entries.push_back({status.name, kind_of(zip, index, status.name), status.size, index});
    }
}

Archive::Archive(Archive&&) noexcept = default;
Archive& Archive::operator=(Archive&&) noexcept = default;
Archive::~Archive() = default;

const std::vector<Archive::Entry>& Archive::entries() const {
    return m_state->entries;
}

const Archive::Entry* Archive::find(std::string_view name) const {
    // Of two entries with one name the last counts, as it does after unpacking.
    const auto found =
        std::find_if(entries().rbegin(), entries().rend(), [&](const Entry& e) { return e.name == name; });
    return found == entries().rend() ? nullptr : &*found;
}

void Archive::stream(const Entry& entry, const ByteSink& sink) {
    if (entry.kind == Entry::Kind::symlink) {
        throw failure(fmt::format("refusing to read '{}' from the zip: it is a symbolic link", entry.name));
    }
    require_within(entry.size, m_state->limits.unpacked_bytes, fmt::format("'{}'", entry.name));
    MemberReader member(m_state->zip.get(), m_state->adapter, entry);
    std::string buffer(std::min(entry.size, 256 * k_kib), '\0');
    std::string_view piece;
    for (std::uint64_t left = entry.size; left > 0; left -= piece.size()) {
        if (!piece.empty()) {
            sink(piece);
        }
        piece = {buffer.data(),
                 member.read_some(std::span(buffer).first(std::min<std::uint64_t>(left, buffer.size())))};
    }
    member.check_end();
    sink(piece);
}

std::string Archive::read(const Entry& entry, std::uint64_t limit) {
    require_within(entry.size, limit, fmt::format("'{}'", entry.name));
    std::string bytes;
    bytes.reserve(entry.size);
    stream(entry, [&](std::string_view chunk) { bytes += chunk; });
    return bytes;
}

Archive Archive::reopen() const {
    return Archive(borrowed_source(m_state->adapter.source()), m_state->limits);
}

const ArchiveLimits& Archive::limits() const {
    return m_state->limits;
}

bool looks_like_zip(std::string_view start) {
    return start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06");
}

bool looks_like_zip(ByteSource& source) {
    std::string start(std::min<std::uint64_t>(source.size(), 4), '\0');
    source.read(0, start);
    return looks_like_zip(start);
}

}  // namespace kernelpad
