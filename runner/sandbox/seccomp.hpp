#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>

#include <seccomp.h>

#include "runner/sandbox/spec.hpp"

namespace kernelpad {

// Allows every system call of this architecture that no rule names.
class SeccompFilter {
public:
    SeccompFilter();

    void add(std::uint32_t action, std::initializer_list<int> calls,
             std::initializer_list<scmp_arg_cmp> conditions = {});

    // Applies the filter to the calling thread and all that it starts. Returns false, with errno set, if the kernel
    // refuses.
    [[nodiscard]] bool load() const;
    // Returns the descriptor on which a loaded filter with SCMP_ACT_NOTIFY reports calls.
    [[nodiscard]] int listener() const { return seccomp_notify_fd(m_context.get()); }

private:
    std::unique_ptr<void, void (*)(scmp_filter_ctx)> m_context;
};

// Forbids the calls that no command may make. Returns false, with errno set, if the kernel refuses.
[[nodiscard]] bool filter_system_calls(const SandboxSpec& spec);

}  // namespace kernelpad
