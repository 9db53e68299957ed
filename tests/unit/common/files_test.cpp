#include "common/base/files.hpp"

#include <csignal>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/process.hpp"
#include "tests/unit/support.hpp"

using namespace kernelpad;
using namespace std::chrono_literals;

TEST_CASE("a file that is not committed leaves the old one and no trace") {
    const TempDir folder;
    write_file(folder.path() / "file", "old");
    {
        AtomicFile file(folder.path() / "file");
        file.write("new");
    }
    CHECK(read_file(folder.path() / "file", 3) == "old");
    CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
    CHECK_ERROR(read_file(folder.path() / "file", 2), "larger than the limit of 2 B");
}

TEST_CASE("a tree is removed however deep or locked, and its links are not followed") {
    const TempDir folder;
    write_file(folder.path() / "kept/file", "text");
    write_file(folder.path() / "tree/locked/file", "text");
    fs::permissions(folder.path() / "tree/locked", fs::perms::none);
    fs::create_directory_symlink(folder.path() / "kept", folder.path() / "tree/link");
    Descriptor level(open((folder.path() / "tree").c_str(), O_RDONLY));
    for (int depth = 0; depth < 3000; ++depth) {
        REQUIRE(mkdirat(level.get(), "deeper", S_IRWXU) == 0);
        level = Descriptor(openat(level.get(), "deeper", O_RDONLY));
    }
    level.close();

    remove_tree(folder.path() / "tree");

    CHECK_FALSE(fs::exists(folder.path() / "tree"));
    CHECK(fs::exists(folder.path() / "kept/file"));
}

TEST_CASE("a tool's streams and its end are told apart") {
    const ToolOutput failed = run_tool({{"sh", "-c", "echo out; echo err >&2; exit 11"}}, 60s).value();
    CHECK(failed.out == "out\n");
    CHECK(failed.err == "err\n");
    CHECK(failed.exit_code == 11);

    CHECK(run_tool({{"sh", "-c", "kill -TERM $$"}}, 60s).value().exit_code == -SIGTERM);
    CHECK(run_tool({{"sleep", "600"}}, 50ms).value().timed_out);
    CHECK_FALSE(run_tool({{"no-such-program-anywhere"}}, 60s));
}

TEST_CASE("a child inherits only the descriptors that it is given") {
    const Descriptor leaked(open("/dev/null", O_RDONLY));
    Pipe pipe = make_pipe();
    Command command{{"sh", "-c", "echo hello >&9; ls /proc/$$/fd; true"}};
    command.descriptors[9] = pipe.write_end.get();

    CHECK(run_tool(command, 60s).value().out == "0\n1\n2\n9\n");
    pipe.write_end.close();
    CHECK(read_file("/proc/self/fd/" + std::to_string(pipe.read_end.get()), 100) == "hello\n");
}
