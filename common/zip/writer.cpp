#include "common/zip/writer.hpp"

#include <algorithm>
#include <memory>

#include <fmt/core.h>
#include <zip.h>

#include "common/base/error.hpp"

namespace kernelpad {

std::vector<ZipMember> members_under(const fs::path& folder) {
    std::vector<ZipMember> members;
    if (fs::is_directory(folder)) {
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
            if (fs::is_regular_file(entry.symlink_status())) {
                members.push_back({entry.path().lexically_relative(folder).string(), entry.path()});
            }
        }
    }
    std::ranges::sort(members, {}, &ZipMember::name);
    return members;
}

void write_zip(const fs::path& destination, const std::vector<ZipMember>& members) {
    create_folders(destination.parent_path());
    std::unique_ptr<zip_t, void (*)(zip_t*)> zip(zip_open(destination.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr),
                                                 zip_discard);
    if (!zip) {
        throw os_failure(fmt::format("write {}", destination.string()));
    }
    const auto fault = [&] {
        return failure(fmt::format("cannot write {}: {}", destination.string(), zip_strerror(zip.get())));
    };

    for (const ZipMember& member : members) {
        zip_source_t* source = zip_source_file(zip.get(), member.source.c_str(), 0, -1);
        const zip_int64_t index =
            source == nullptr ? -1 : zip_file_add(zip.get(), member.name.c_str(), source, ZIP_FL_ENC_UTF_8);
        if (index < 0) {
            zip_source_free(source);
            throw fault();
        }
        // libzip's default is its slowest level, and gzip files do not shrink again.
        const bool is_packed = member.name.ends_with(".gz");
        zip_set_file_compression(zip.get(), index, is_packed ? ZIP_CM_STORE : ZIP_CM_DEFLATE, is_packed ? 0 : 6);
    }
    if (zip_close(zip.get()) != 0) {
        throw fault();
    }
    std::ignore = zip.release();
}

}  // namespace kernelpad
