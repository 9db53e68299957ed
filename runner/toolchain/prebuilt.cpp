#include "runner/toolchain/prebuilt.hpp"

#include <array>

#include <fmt/format.h>
#include <sys/stat.h>

#include "common/base/limits.hpp"
#include "common/base/process.hpp"
#include "common/json/fields.hpp"
#include "common/text/utf8.hpp"
#include "runner/system/progress.hpp"
#include "runner/toolchain/cache_key.hpp"

// An archive is a line of JSON that lists the entries, and then the content of each. Build tools go by times to the
// nanosecond, which a zip would lose.
namespace kernelpad {
namespace {

constexpr std::uint64_t k_max_prebuilt_bytes = 256 * k_mib;

// Installing a package changes its folder's, and replacing a program changes the program's.
std::string change_stamp(const fs::path& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? fmt::format("{} {} {} {}", path.native(), status.st_size,
                                                          status.st_mtim.tv_sec, status.st_mtim.tv_nsec)
                                            : "";
}

std::string prebuilt_key(const BuildContext& context, const PythonInstall& python, const HarnessProgram& program) {
    CacheKey key({python.executable, python.version}, context.sandbox, program.command);
    key.add(python.torch_version);
    for (const fs::path& folder : python.module_path) {
        key.add(change_stamp(folder));
    }
    for (const char* tool : {"c++", "g++", "gcc", "clang++", "nvcc", "hipcc"}) {
        key.add(change_stamp(locate_tool(tool).value_or("")));
    }
    key.add(context.gpus.driver_version);
    key.add(context.gpus.devices.empty() ? "" : context.gpus.devices.front().name);
    key.add(context.config.arch.value_or(""));
    // What was built names its own place.
    key.add(context.sandbox.short_name(program.box_path()).native());
    key.add(context.config.submission);
    for (const SourceFile& file : context.config.sources) {
        key.add(file.name);
        key.add(file.text);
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
            const std::string content = read_file(*entry, k_max_prebuilt_bytes - contents.size());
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

Prebuilt::Prebuilt(const BuildContext& context, const PythonInstall& python, const HarnessProgram& program)
    : m_cache(context.cache(program.files)),
      m_key(prebuilt_key(context, python, program)),
      m_archive(program.start.native() + ".archive") {}

bool Prebuilt::restore(const fs::path& start) const try {
    if (!m_cache.fetch_large(m_key, m_archive)) {
        return false;
    }
    remove_tree(start);
    unpack_box(read_file(m_archive, 2 * k_max_prebuilt_bytes), start);
    // It may be a link to the cache's own file.
    fs::remove(m_archive);
    return true;
} catch (const std::runtime_error&) {
    remove_tree(start);
    return false;
}

void Prebuilt::store(const fs::path& start) const try {
    write_file(m_archive, pack_box(start));
    m_cache.store_large(m_key, m_archive, {});
    fs::remove(m_archive);
} catch (const std::runtime_error&) {
    log_progress("what the pre-compile step built is not kept for later jobs");
}

}  // namespace kernelpad
