#include "runner/toolchain/object_cache.hpp"

#include <algorithm>

#include "common/crypto.hpp"
#include "common/fields.hpp"
#include "common/limits.hpp"

// An entry is the SHA-256 of the rest in hex, a line of JSON (`headers`, `out`, `err`), and the object.
namespace kernelpad {
namespace {

constexpr std::size_t k_digest_characters = 64;
constexpr std::uint64_t k_max_entry_bytes = 128 * k_mib;
constexpr std::uint64_t k_max_hashed_header_bytes = 64 * k_mib;
constexpr std::size_t k_max_hashed_headers = 20'000;

}  // namespace

ObjectCache::ObjectCache(fs::path folder, std::uint64_t limit_bytes, fs::path task_folder)
    : m_folder(std::move(folder)), m_limit_bytes(limit_bytes), m_task_folder(std::move(task_folder)) {}

std::optional<CompilerOutput> ObjectCache::fetch(const std::string& key, const fs::path& object) const {
    if (m_limit_bytes == 0) {
        return std::nullopt;
    }
    try {
        const std::string entry = read_file(m_folder / key, k_max_entry_bytes);
        const std::string_view body = std::string_view(entry).substr(std::min(entry.size(), k_digest_characters));
        if (!entry.starts_with(sha256_hex(body))) {
            return std::nullopt;
        }
        const std::size_t line_end = body.find('\n');
        const json::value value = parse_json(body.substr(0, line_end), "a cache entry");
        const Fields fields(value, "entry");
        const Fields headers = fields.object("headers");
        for (const auto& header : headers.members()) {
            if (hash_header(header.key()) != headers.text(header.key())) {
                return std::nullopt;
            }
        }
        write_file(object, body.substr(line_end + 1));
        std::error_code evicted;
        fs::last_write_time(m_folder / key, fs::file_time_type::clock::now(), evicted);
        return CompilerOutput{fields.text("out"), fields.text("err")};
    } catch (const Error&) {
        return std::nullopt;
    }
}

void ObjectCache::store(const std::string& key, const fs::path& object, const std::vector<std::string>& headers,
                        const CompilerOutput& output) const {
    // No one object may push out most of the others.
    if (fs::file_size(object) >= std::min(m_limit_bytes, k_max_entry_bytes) / 2 ||
        headers.size() > k_max_hashed_headers) {
        return;
    }
    json::object hashes;
    for (const std::string& header : headers) {
        const std::optional<std::string> hash = hash_header(header);
        if (!hash) {
            return;
        }
        hashes[header] = *hash;
    }
    const std::string body = write_json(json::object{{"headers", hashes}, {"out", output.out}, {"err", output.err}}) +
                             '\n' + read_file(object, k_max_entry_bytes);
    fs::create_directories(m_folder);
    // Objects are other people's submissions.
    fs::permissions(m_folder, fs::perms::others_all, fs::perm_options::remove);
    write_file(m_folder / key, sha256_hex(body) + body);
    evict();
}

std::optional<std::string> ObjectCache::hash_header(const std::string& name) const {
    const fs::path path = m_task_folder / name;
    std::error_code irregular;
    const std::uintmax_t size = fs::file_size(path, irregular);
    if (irregular || size > k_max_hashed_header_bytes) {
        return std::nullopt;
    }
    // The files of /proc claim to be empty, and reading some of them blocks.
    return sha256_hex(size == 0 ? "" : read_file(path, k_max_hashed_header_bytes));
}

void ObjectCache::evict() const {
    struct Entry {
        fs::file_time_type used;
        std::uintmax_t bytes;
        fs::path path;
    };
    std::vector<Entry> entries;
    std::error_code gone;
    for (const fs::directory_entry& file : fs::directory_iterator(m_folder)) {
        Entry entry{file.last_write_time(gone), file.file_size(gone), file.path()};
        if (!gone) {
            entries.push_back(std::move(entry));
        }
    }
    std::ranges::sort(entries, std::greater(), &Entry::used);
    std::uint64_t total = 0;
    for (const Entry& entry : entries) {
        total += entry.bytes;
        if (total > m_limit_bytes) {
            fs::remove(entry.path, gone);
        }
    }
}

}  // namespace kernelpad
