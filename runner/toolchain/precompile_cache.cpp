#include "runner/toolchain/precompile_cache.hpp"

#include "common/base/limits.hpp"
#include "common/json/fields.hpp"
#include "common/text/utf8.hpp"
#include "runner/system/progress.hpp"
#include "runner/toolchain/cache_key.hpp"

// An archive is a line of JSON that lists the entries, and then the content of each. Build tools go by times to the
// nanosecond, which a zip would lose.
namespace kernelpad {
namespace {

constexpr std::uint64_t k_max_archive_bytes = 256 * k_mib;
constexpr const char* k_slow_suffix = ".slow";

// The box holds a whole copy of each private folder, with files that the step never looked up and a stage may read.
void add_private_folder(CacheKey& key, const fs::path& folder) {
    key.add(folder.native());
    std::error_code unreadable;
    constexpr auto options = fs::directory_options::skip_permission_denied;
    for (fs::recursive_directory_iterator entry(folder, options, unreadable), end; entry != end;
         entry.increment(unreadable)) {
        key.add(entry->path().native());
        key.add(change_stamp(entry->path()));
    }
}

std::string precompile_key(const BuildContext& context, const PythonInstall& python, const HarnessProgram& program) {
    CacheKey key({python.executable, python.version}, context.sandbox, program.command);
    for (const fs::path& folder : program.command.private_folders) {
        add_private_folder(key, folder);
    }
    key.add(context.gpus.driver_version);
    key.add(context.gpus.devices.empty() ? "" : context.gpus.devices.front().name);
    key.add(context.config.arch.value_or(""));
    key.add(std::to_string(context.gpus.devices.size()));
    // Build files hold the box's path.
    key.add(context.sandbox.short_name(program.box_path()).native());
    key.add(context.config.submission);
    key.add(context.config.main);
    for (const auto* files : {&context.config.sources, &context.config.headers}) {
        for (const SourceFile& file : *files) {
            key.add(file.name);
            key.add(file.text);
        }
    }
    for (const Define& define : context.config.defines) {
        key.add(define.name);
        key.add(define.value.value_or("1"));
    }
    return key.hex();
}

std::string pack_box(const fs::path& root) {
    json::array entries;
    std::string contents;
    for (fs::recursive_directory_iterator entry(root), end; entry != end; ++entry) {
        const fs::path name = entry->path().lexically_relative(root);
        const fs::file_status status = entry->symlink_status();
        json::object listed{{"name", name.native()}};
        if (fs::is_symlink(status)) {
            listed["target"] = fs::read_symlink(*entry).native();
        } else if (fs::is_regular_file(status)) {
            const std::string content = read_file(*entry, k_max_archive_bytes - contents.size());
            contents += content;
            listed["bytes"] = content.size();
            listed["mode"] = static_cast<unsigned>(status.permissions());
            listed["time"] = entry->last_write_time().time_since_epoch().count();
        }
        if (find_invalid_utf8(name.native())) {
            throw failure("a file's name is not UTF-8");
        }
        entries.push_back(std::move(listed));
    }
    return write_json(json::object{{"entries", entries}}) + '\n' + contents;
}

// A folder is listed before what it holds, so nothing is written through a symlink.
void unpack_box(std::string_view archive, const fs::path& root) {
    const json::value list = parse_json(archive.substr(0, archive.find('\n')), "a cache entry");
    archive.remove_prefix(archive.find('\n') + 1);
    for (const Fields& entry : Fields(list, "entry").objects("entries")) {
        const fs::path path = root / entry.text("name");
        if (const auto bytes = entry.find<std::uint64_t>("bytes")) {
            write_file(path, archive.substr(0, *bytes));
            archive.remove_prefix(*bytes);
            fs::permissions(path, static_cast<fs::perms>(entry.get<std::uint64_t>("mode")) & fs::perms::all);
            fs::last_write_time(path,
                                fs::file_time_type(fs::file_time_type::duration(entry.get<std::int64_t>("time"))));
        } else if (entry.raw("target") != nullptr) {
            fs::create_symlink(entry.text("target"), path);
        } else {
            fs::create_directories(path);
        }
    }
}

}  // namespace

PrecompileCache::PrecompileCache(const BuildContext& context, const PythonInstall& python,
                                 const HarnessProgram& program)
    : m_cache(context.cache(program.files, FileComparison::metadata)),
      m_key(precompile_key(context, python, program)),
      m_archive(program.start.native() + ".archive") {}

bool PrecompileCache::restore(const fs::path& start) const try {
    if (!m_cache.fetch_large(m_key, m_archive)) {
        return false;
    }
    remove_tree(start);
    unpack_box(read_file(m_archive, 2 * k_max_archive_bytes), start);
    // The archive may be a hard link to the cache's own file.
    fs::remove(m_archive);
    return true;
} catch (const std::runtime_error&) {
    remove_tree(start);
    return false;
}

void PrecompileCache::store(const fs::path& start, Inputs inputs) const try {
    // The key covers the job's own files, which each job writes anew.
    std::erase_if(inputs, [](const std::string& input) { return !input.starts_with('/'); });
    write_file(m_archive, pack_box(start));
    m_cache.store_large(m_key, m_archive, inputs);
    fs::remove(m_archive);
} catch (const std::runtime_error&) {
    log_progress("what the pre-compile step built is not kept for later jobs");
}

bool PrecompileCache::is_known_to_be_slow() const try {
    return !m_cache.read_note(m_key + k_slow_suffix).empty();
} catch (const Error&) {
    return false;
}

void PrecompileCache::note_as_slow() const try {
    m_cache.write_note(m_key + k_slow_suffix, "slow");
} catch (const std::runtime_error&) {
    log_progress("the build cache cannot be written");
}

}  // namespace kernelpad
