#include "launcher/traces/profile_files.hpp"

#include <fstream>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "launcher/traces/database_readers.hpp"

namespace kernelpad {
namespace {

bool is_database(const fs::path& file) {
    std::string start(tracing::k_sqlite_magic.size(), '\0');
    std::error_code unknown;
    // What is read from a pipe would be lost to the reader.
    return fs::is_regular_file(file, unknown) && std::ifstream(file).read(start.data(), std::ssize(start)) &&
           start == tracing::k_sqlite_magic;
}

void read_profile_file(tracing::Trace& trace, const fs::path& file, const tracing::ReadOptions& options) {
    if (!is_database(file)) {
        tracing::ReadAllowance unlimited;
        read_into(trace, file, options, unlimited);
        return;
    }
    const ProfileDatabase database(file);
    if (!read_rocpd(database, trace, file, options) && !read_nsys_export(database, trace, file, options)) {
        throw bad_input("it is a database, but neither rocprofv3's rocpd nor an export of Nsight Systems",
                        "of an older rocprof, give the .json or .csv beside it");
    }
}

}  // namespace

std::vector<fs::path> profile_files_in(const fs::path& folder) {
    std::vector<fs::path> files;
    std::vector<fs::path> databases;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
        const fs::path& file = entry.path();
        const std::string name = file.extension() == ".gz" ? file.stem() : file.filename();
        // An archive made on macOS has a hidden twin of each file.
        if (!entry.is_regular_file() || name.starts_with("._")) {
            continue;
        }
        if (file.extension() == ".gz" && fs::exists(file.parent_path() / name)) {
            continue;
        }
        if (name.ends_with("_trace.csv") || name.ends_with(".pt.trace.json")) {
            files.push_back(file);
        } else if (name.ends_with("_results.db")) {
            databases.push_back(file);
        }
    }
    // CSV beside a database, or converted from it into a subfolder, most likely holds the same kernels.
    std::erase_if(databases, [&](const fs::path& database) {
        return std::ranges::any_of(files, [&](const fs::path& file) {
            return contains(file.filename().native(), "_trace.csv") && is_within(file, database.parent_path());
        });
    });
    files.insert(files.end(), databases.begin(), databases.end());
    if (files.empty()) {
        throw bad_input(fmt::format("{} holds no *_trace.csv, *_results.db or *.pt.trace.json", folder.string()),
                        "name the files themselves");
    }
    std::ranges::sort(files);
    return files;
}

void read_profile_files(tracing::Trace& trace, const std::vector<fs::path>& files,
                        const std::function<void(const fs::path&)>& on_file) {
    std::optional<Error> skipped;
    for (const fs::path& file : files) {
        on_file(file);
        const std::string name = file.filename();
        try {
            read_profile_file(trace, file, {.label = files.size() > 1 ? name.substr(0, name.find('.', 1)) : ""});
        } catch (const tracing::NoTimeline& error) {
            skipped = error.within(file.string());
            trace.warnings.push_back(fmt::format("skipped {}", skipped->what()));
        } catch (const Error& error) {
            throw error.within(file.string());
        }
    }
    if (skipped && trace.events_read() == 0) {
        throw Error(*skipped);
    }
}

}  // namespace kernelpad
