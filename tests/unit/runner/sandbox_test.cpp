#include <doctest/doctest.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/sandbox/box.hpp"
#include "runner/sandbox/excerpt.hpp"
#include "runner/sandbox/variables.hpp"
#include "runner/sandbox/view.hpp"

namespace kernelpad {
namespace {

TEST_CASE("an excerpt keeps whole lines at both ends and counts the rest") {
    Excerpt excerpt(16);
    for (const char* line : {"first\n", "second\n", "third\n", "last\n"}) {
        excerpt.append(line);
    }
    CHECK(excerpt.text() == "first\n[...] 13 bytes omitted\nlast\n");
}

TEST_CASE("an excerpt never cuts a character") {
    for (std::size_t limit = 8; limit < 130; ++limit) {
        Excerpt excerpt(limit);
        excerpt.append(replace_all(std::string(40, 'x'), "x", "€"));
        CHECK_FALSE(contains(excerpt.text(), "\uFFFD"));
        CHECK(contains(excerpt.text(), "omitted") == (limit < 120));
    }
}

TEST_CASE("a view shows a tree inside a secret but none that holds one") {
    const TempDir folder;
    const fs::path root = fs::canonical(folder.path());
    for (const char* file : {"home/key", "home/venv/lib/module", "data/file", "bin/tool"}) {
        write_file(root / file, "");
    }
    fs::create_symlink("home", root / "shortcut");
    View view({root / "home"});

    for (const fs::path& path : {root, root / "home", root / "shortcut", root / "home/venv/..", fs::path(".")}) {
        view.add(path);
    }
    CHECK(view.trees().empty());

    view.add_program(root / "bin/tool");
    view.add(root / "shortcut/venv/lib");
    view.add(root / "home/venv");
    CHECK(view.trees() == std::set{root / "bin", root / "home/venv"});
    CHECK(view.links() == std::map<fs::path, fs::path>{{root / "shortcut", "home"}});

    view.add_around_secrets(root);
    CHECK(view.shows(root / "data/file"));
    CHECK_FALSE(view.shows(root / "shortcut/key"));
}

TEST_CASE("a search path loses the entries that mean the working folder") {
    Environment environment = allowed_variables({{"LD_LIBRARY_PATH", ":/cuda:lib:"}, {"TOKEN", "x"}}, {});
    merge_variables(environment, {{"LD_LIBRARY_PATH", "/first"}, {"PYTHONPATH", "/hook"}});
    CHECK(environment == Environment{{"LD_LIBRARY_PATH", "/first:/cuda"}, {"PYTHONPATH", "/hook"}});
}

TEST_CASE("a copy of a sandbox's files follows no symlink and passes on no privilege") {
    const TempDir folder;
    write_file(folder.path() / "secret", "key");
    write_file(folder.path() / "from/program", "code");
    fs::permissions(folder.path() / "from/program", fs::perms::set_uid | fs::perms::owner_all);
    fs::create_symlink(folder.path() / "secret", folder.path() / "from/link");

    copy_untrusted(folder.path() / "from", folder.path() / "to");
    CHECK(fs::is_symlink(folder.path() / "to/link"));
    CHECK(fs::status(folder.path() / "to/program").permissions() == fs::perms::owner_all);
}

}  // namespace
}  // namespace kernelpad
