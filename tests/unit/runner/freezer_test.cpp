#include "runner/audit/freezer.hpp"

#include <csignal>

#include <doctest/doctest.h>
#include <unistd.h>

#include "common/base/process.hpp"

namespace kernelpad {
namespace {

// The shell stands for a supervisor, and its child for a player that never rests.
struct BusyPlayer {
    BusyPlayer() {
        std::array<char, 32> digits{};
        REQUIRE(read(pipe.read_end.get(), digits.data(), digits.size() - 1) > 0);
        pid = std::stoi(digits.data());
    }

    Pipe pipe = make_pipe();
    Child supervisor{{.argv = {"/bin/sh", "-c", "while :; do :; done & echo $!; wait"},
                      .descriptors = {{STDOUT_FILENO, pipe.write_end.get()}}}};
    pid_t pid = 0;
};

TEST_CASE_FIXTURE(BusyPlayer, "a frozen player that is woken behind the freezer's back is found out") {
    Freezer freezer(subreaper_of(pid, Isolation::landlock));
    CHECK(!freezer.time_used_while_frozen());
    REQUIRE(freezer.freeze());
    CHECK(freezer.time_used_while_frozen());

    kill(pid, SIGCONT);
    CHECK(!freezer.time_used_while_frozen());
}

TEST_CASE_FIXTURE(BusyPlayer, "a process that is in none of our sandboxes is never frozen") {
    CHECK(!Freezer(subreaper_of(getppid(), Isolation::landlock)).freeze());
    CHECK(!Freezer(subreaper_of(supervisor.pid(), Isolation::landlock)).freeze());
    CHECK(!Freezer(subreaper_of(0, Isolation::landlock)).freeze());
}

}  // namespace
}  // namespace kernelpad
