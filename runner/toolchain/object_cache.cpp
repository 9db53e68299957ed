#include "runner/toolchain/object_cache.hpp"

#include <algorithm>
#include <functional>

#include "common/base/crypto.hpp"
#include "common/base/limits.hpp"
#include "common/json/fields.hpp"

// An entry is the SHA-256 of the rest in hex, a line of JSON (`inputs`, `out`, `err`), and the object.
// A large object is a file of its own, KEY.large, and its SHA-256 takes its place in the entry.
namespace kernelpad {
namespace {

constexpr std::size_t k_digest_characters = 64;
constexpr std::uint64_t k_max_entry_bytes = 128 * k_mib;
constexpr const char* k_large_suffix = ".large";

void mark_as_used(const fs::path& path) {
    std::error_code evicted;
    fs::last_write_time(path, fs::file_time_type::clock::now(), evicted);
}

}  // namespace

ObjectCache::ObjectCache(fs::path folder, std::uint64_t limit_bytes, fs::path task_folder, FileComparison comparison)
    : m_folder(std::move(folder)),
      m_limit_bytes(limit_bytes),
      m_states(std::make_unique<InputStates>(std::move(task_folder), comparison)) {}

std::optional<CacheHit> ObjectCache::fetch(const std::string& key, const fs::path& object) const try {
    std::optional<Entry> entry = read_entry(key);
    if (!entry) {
        return std::nullopt;
    }
    write_file(object, entry->object);
    return std::move(entry->hit);
} catch (const Error&) {
    return std::nullopt;
}

void ObjectCache::store(const std::string& key, const fs::path& object, const Inputs& inputs,
                        const CompilerOutput& output) const {
    const std::uintmax_t bytes = fs::file_size(object);
    if (admits(bytes) && bytes < k_max_entry_bytes / 2) {
        write_entry(key, {{output, inputs}, read_file(object, k_max_entry_bytes)});
    }
}

std::optional<CacheHit> ObjectCache::fetch_large(const std::string& key, const fs::path& object) const {
    const fs::path stored = m_folder / (key + k_large_suffix);
    std::error_code trouble;
    try {
        if (std::optional<Entry> entry = read_entry(key)) {
            // A link or a copy stays usable if another job evicts the entry.
            if (fs::create_hard_link(stored, object, trouble); trouble) {
                fs::copy_file(stored, object);
            }
            if (hash_file(object) == entry->object) {
                mark_as_used(stored);
                return std::move(entry->hit);
            }
        }
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it is a miss like any other.
    }
    fs::remove(object, trouble);
    return std::nullopt;
}

void ObjectCache::store_large(const std::string& key, const fs::path& object, const Inputs& inputs) const {
    if (!admits(fs::file_size(object))) {
        return;
    }
    create_folder();
    AtomicFile copy(m_folder / (key + k_large_suffix));
    const std::string digest = hash_file(object, &copy);
    copy.commit();
    write_entry(key, {{.inputs = inputs}, digest});
}

std::string ObjectCache::read_note(const std::string& name) const {
    return read_file(m_folder / name, k_max_entry_bytes);
}

void ObjectCache::write_note(const std::string& name, std::string_view text) const {
    create_folder();
    write_file(m_folder / name, text);
    evict();
}

std::optional<ObjectCache::Entry> ObjectCache::read_entry(const std::string& key) const {
    if (m_limit_bytes == 0) {
        return std::nullopt;
    }
    const std::string entry = read_note(key);
    const std::string_view body = std::string_view(entry).substr(std::min(entry.size(), k_digest_characters));
    if (!entry.starts_with(sha256_hex(body))) {
        return std::nullopt;
    }
    const std::size_t line_end = body.find('\n');
    const json::value value = parse_json(body.substr(0, line_end), "a cache entry");
    const Fields fields(value, "entry");
    if (!m_states->are_unchanged(fields.object("inputs").members())) {
        return std::nullopt;
    }
    mark_as_used(m_folder / key);
    CacheHit hit{.output = {fields.text("out"), fields.text("err")}};
    for (const json::key_value_pair& input : fields.object("inputs").members()) {
        hit.inputs.emplace(input.key());
    }
    return Entry{std::move(hit), std::string(body.substr(line_end + 1))};
}

void ObjectCache::write_entry(const std::string& key, const Entry& entry) const {
    const std::optional<json::object> states = m_states->record(entry.hit.inputs);
    if (!states) {
        return;
    }
    const std::string body =
        write_json(json::object{{"inputs", *states}, {"out", entry.hit.output.out}, {"err", entry.hit.output.err}}) +
        '\n' + entry.object;
    write_note(key, sha256_hex(body) + body);
}

void ObjectCache::create_folder() const {
    fs::create_directories(m_folder);
    // Objects are other people's submissions.
    fs::permissions(m_folder, fs::perms::others_all, fs::perm_options::remove);
}

void ObjectCache::evict() const {
    struct File {
        fs::file_time_type used;
        std::uintmax_t bytes;
        fs::path path;
    };
    std::vector<File> files;
    std::error_code gone;
    for (const fs::directory_entry& listed : fs::directory_iterator(m_folder)) {
        File file{listed.last_write_time(gone), listed.file_size(gone), listed.path()};
        if (!gone) {
            files.push_back(std::move(file));
        }
    }
    std::ranges::sort(files, std::greater(), &File::used);
    std::uint64_t kept = 0;
    for (const File& file : files) {
        if (kept + file.bytes <= m_limit_bytes) {
            kept += file.bytes;
        } else {
            fs::remove(file.path, gone);
        }
    }
}

}  // namespace kernelpad
