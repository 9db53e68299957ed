#include "common/zip/archive.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include <fmt/core.h>
#include <sys/stat.h>
#include <zip.h>

#include "common/error.hpp"
#include "common/net/pipelined_sink.hpp"
#include "common/text.hpp"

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

Archive::Entry::Kind kind_of(zip_t* zip, std::uint64_t index, std::string_view name) {
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    zip_file_get_external_attributes(zip, index, 0, &system, &attributes);
    if (system == ZIP_OPSYS_UNIX && S_ISLNK(attributes >> 16)) {
        return Archive::Entry::Kind::symlink;
    }
    return name.ends_with('/') ? Archive::Entry::Kind::folder : Archive::Entry::Kind::file;
}

// Where an entry goes under `folder`. Throws if it may not be written.
fs::path destination_of(const Archive::Entry& entry, const fs::path& folder) {
    const auto refusal = [&](std::string_view reason) {
        return failure(fmt::format("refusing to unpack the zip: its entry '{}' {}", entry.name, reason));
    };
    if (entry.kind == Archive::Entry::Kind::symlink) {
        throw refusal("is a symbolic link");
    }
    std::string_view name = entry.name;
    while (name.starts_with("./")) {
        name.remove_prefix(2);
    }
    if (entry.kind == Archive::Entry::Kind::folder && name != "/") {
        if (name.empty()) {
            return folder;
        }
        name.remove_suffix(1);
    }
    if (const std::optional<std::string_view> reason = unsafe_path_reason(name)) {
        throw refusal(*reason);
    }

    fs::path path = folder;
    for (const std::string_view part : split(name, '/')) {
        path /= part;
        if (std::error_code ignored; fs::is_symlink(path, ignored)) {
            throw refusal(fmt::format("would be written through the symbolic link {}", path.string()));
        }
    }
    return path;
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
    // Of two with one name the last, as unpacking would leave it.
    const auto found =
        std::find_if(entries().rbegin(), entries().rend(), [&](const Entry& e) { return e.name == name; });
    return found == entries().rend() ? nullptr : &*found;
}

void Archive::stream(const Entry& entry, const ByteSink& sink) {
    if (entry.kind == Entry::Kind::symlink) {
        throw failure(fmt::format("refusing to read '{}' from the zip: it is a symbolic link", entry.name));
    }
    require_within(entry.size, m_state->limits.unpacked_bytes, fmt::format("'{}'", entry.name));
    const std::string action = fmt::format("read '{}' from the zip", entry.name);
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(m_state->zip.get(), entry.index, 0),
                                                                 zip_fclose);
    if (!file) {
        m_state->adapter.fail(action, zip_strerror(m_state->zip.get()));
    }

    std::string chunk(std::min(entry.size + 1, 256 * k_kib), '\0');
    std::uint64_t total = 0;
    // A bad CRC shows only on the read after the last byte.
    while (const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size())) {
        if (count < 0) {
            m_state->adapter.fail(action, zip_file_strerror(file.get()));
        }
        total += count;
        if (total > entry.size) {
            break;
        }
        sink(std::string_view(chunk).substr(0, count));
    }
    if (total != entry.size) {
        m_state->adapter.fail(action, "its length is not the one that the zip states");
    }
}

std::string Archive::read(const Entry& entry, std::uint64_t limit) {
    require_within(entry.size, limit, fmt::format("'{}'", entry.name));
    std::string bytes;
    bytes.reserve(entry.size);
    stream(entry, [&](std::string_view chunk) { bytes += chunk; });
    return bytes;
}

void Archive::extract_to(const fs::path& folder, const std::function<void(std::uint64_t, std::uint64_t)>& on_progress) {
    std::uint64_t total = 0;
    for (const Entry& entry : entries()) {
        destination_of(entry, folder);
        // Clamped, so that absurd sizes cannot wrap the sum.
        total += std::min(entry.size, m_state->limits.unpacked_bytes + 1);
        require_within(total, m_state->limits.unpacked_bytes, "the zip");
    }

    std::uint64_t done = 0;
    create_folders(folder);
    for (const Entry& entry : entries()) {
        const fs::path path = destination_of(entry, folder);
        if (entry.kind == Entry::Kind::folder) {
            create_folders(path);
            continue;
        }
        AtomicFile file(path);
        PipelinedSink writer([&file](std::string_view block) { file.write(block); });
        stream(entry, [&](std::string_view chunk) {
            writer.write(chunk);
            done += chunk.size();
            if (on_progress) {
                on_progress(done, total);
            }
        });
        writer.finish();
        file.commit();
    }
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
