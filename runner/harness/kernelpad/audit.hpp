#pragma once

// The runner starts a task's harness as both sides of an audit: as the player with the submission in it, and as the
// referee without. Each has a socket for its stdin.

#include <array>
#include <string_view>
#include <system_error>

#include <unistd.h>

#include "audit_player.hpp"
#include "audit_referee.hpp"

namespace kernelpad::harness::detail {

// Returns false if that is no role in an audit. Marking it cold spares every task's build from optimising all this.
template <Problem P>
__attribute__((cold, noinline)) bool take_audit_role(std::string_view role, const char* cases_file,
                                                     bool flushes_cache) {
    if (role != "player" && role != "referee") {
        return false;
    }
    const std::vector<Case> cases = read_cases(cases_file);
    const AuditLink runner(STDIN_FILENO);
    std::array<int, 2> control{-1, -1};
    try {
        // The runner learns our process id from this greeting.
        runner.signal();
        if (role == "player") {
            Player<P>(runner, cases).play();
        }
        // The control is forked now, since a process that has used the GPU cannot fork.
        const pid_t child = ::socketpair(AF_UNIX, SOCK_STREAM, 0, control.data()) == 0 ? ::fork() : -1;
        if (child < 0) {
            throw std::system_error(errno, std::generic_category(), "cannot start the audit's control");
        }
        ::close(control.at(child == 0 ? 0 : 1));
        if (child == 0) {
            ::close(STDIN_FILENO);
            Player<P>(AuditLink(control[1]), cases).play();
        }
        Referee<P>(runner, AuditLink(control[0]), cases, flushes_cache).serve();
    } catch (const AuditLink::Closed&) {  // NOLINT(bugprone-empty-catch): the runner sees who has gone.
    }
    return true;
}

}  // namespace kernelpad::harness::detail
