#include <doctest/doctest.h>

#include "common/text/text.hpp"
#include "common/zip/archive.hpp"
#include "common/zip/writer.hpp"
#include "tests/unit/support.hpp"

using namespace kernelpad;

namespace {

std::string zip_holding(const std::vector<std::string>& names, const std::string& text) {
    const TempDir folder;
    write_file(folder.path() / "member", text);
    std::vector<ZipMember> members;
    members.reserve(names.size());
    for (const std::string& name : names) {
        members.push_back({name, folder.path() / "member"});
    }
    write_zip(folder.path() / "zip", members);
    return read_file(folder.path() / "zip", k_mib);
}

}  // namespace

TEST_CASE("a zip unpacks to the files that went in") {
    const TempDir folder;
    Archive archive(memory_source(zip_holding({"a/é.txt", "b"}, "text")));
    archive.extract_to(folder.path());

    const std::vector<ZipMember> files = members_under(folder.path());
    REQUIRE(files.size() == 2);
    CHECK(files[0].name == "a/é.txt");
    CHECK(read_file(files[0].source, 4) == "text");
}

TEST_CASE("an entry cannot leave the folder, and nothing is written beside it") {
    for (const char* name : {"../up.txt", "/rooted.txt", "a/../../up.txt", "..\\up.txt"}) {
        const TempDir folder;
        Archive archive(memory_source(zip_holding({"fine", name}, "text")));

        CHECK_ERROR(archive.extract_to(folder.path() / "out"), name);
        CHECK(fs::is_empty(folder.path()));
    }
}

TEST_CASE("an entry is not written through a link that is already in the folder") {
    const TempDir folder;
    const TempDir elsewhere;
    fs::create_directory_symlink(elsewhere.path(), folder.path() / "a");

    CHECK_ERROR(Archive(memory_source(zip_holding({"a/file"}, "text"))).extract_to(folder.path()), "symbolic link");
    CHECK(fs::is_empty(elsewhere.path()));
}

TEST_CASE("a damaged member is an error and leaves no file") {
    const TempDir folder;
    Archive archive(memory_source(replace_all(zip_holding({"stored.gz"}, "the text"), "the text", "the tent")));

    CHECK_ERROR(archive.extract_to(folder.path()), "CRC");
    CHECK(fs::is_empty(folder.path()));
    CHECK_ERROR(Archive(memory_source("plain text")), "cannot open the zip");
    CHECK_ERROR(Archive(memory_source("")), "cannot open the zip");
}

TEST_CASE("a large member is read rightly or not to its end, whichever byte of the zip is damaged") {
    std::string text;
    for (int line = 0; text.size() < 300 * k_kib; ++line) {
        text += std::to_string(line % 97) + " is a number\n";
    }
    const std::string sound = zip_holding({"text"}, text);
    std::size_t refusals = 0;
    for (std::size_t at = 0; at <= sound.size(); ++at) {
        CAPTURE(at);
        std::string bytes = sound + '\0';
        bytes[at] = static_cast<char>(bytes[at] ^ (1 << at % 8));
        bytes.pop_back();
        std::string got;
        std::uint64_t stated_size = text.size();
        try {
            Archive archive(memory_source(bytes));
            stated_size = archive.entries().at(0).size;
            archive.stream(archive.entries().at(0), [&got](std::string_view piece) { got += piece; });
            CHECK((got == text));
        } catch (const Error&) {
            refusals += 1;
            CHECK((at < sound.size() && got.size() < stated_size));
        }
    }
    CHECK(refusals > sound.size() / 2);
}

TEST_CASE("a zip beyond the limits is refused") {
    const TempDir folder;
    const std::string bytes = zip_holding({"a", "b"}, std::string(600, 'x'));

    CHECK_ERROR(Archive(memory_source(bytes), {.entries = 1}), "2 entries");
    CHECK_ERROR(Archive(memory_source(bytes), {.unpacked_bytes = k_kib}).extract_to(folder.path()), "limit of 1 KiB");
    Archive archive(memory_source(bytes));
    CHECK_ERROR(archive.read(*archive.find("a"), 599), "limit of 599 B");
}
