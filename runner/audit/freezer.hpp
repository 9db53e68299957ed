#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <vector>

#include <sys/types.h>

#include "runner/system/sandbox_policy.hpp"

namespace kernelpad {

// Returns the process that adopts the orphans of `member` and runs none of a job's code, which is its fork server or
// its sandbox's supervisor. Returns 0 if `member` is in none of our sandboxes.
[[nodiscard]] pid_t subreaper_of(pid_t member, Isolation isolation);

// Stops and continues all descendants of one of our processes. It uses signals, since few machines offer a control
// group to freeze. A timer can undo such a stop, so the freezer also tells how well the stop has held.
class Freezer {
public:
    explicit Freezer(pid_t ancestor) : m_ancestor(ancestor) {}
    Freezer(const Freezer&) = delete;
    Freezer& operator=(const Freezer&) = delete;
    ~Freezer() { thaw(); }

    // Returns whether every process has stopped.
    bool freeze();
    // Returns the CPU time that the processes have had since freeze(), or nothing if one of them may be running.
    [[nodiscard]] std::optional<std::chrono::nanoseconds> time_used_while_frozen() const;
    void thaw();

private:
    [[nodiscard]] std::vector<pid_t> list_members() const;
    [[nodiscard]] bool is_member(pid_t pid) const;

    pid_t m_ancestor;
    // Parents come before their children.
    std::vector<pid_t> m_members;
    bool m_is_frozen = false;
    // The CPU time of each process, if all have stopped.
    std::optional<std::map<pid_t, std::chrono::nanoseconds>> m_baseline;
};

}  // namespace kernelpad
