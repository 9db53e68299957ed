#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>

#include <seccomp.h>

#include "runner/sandbox/orders.hpp"

namespace kernelpad {

// Allows every system call of this architecture that no rule names.
class SeccompFilter {
public:
    SeccompFilter();

    void add(std::uint32_t action, std::initializer_list<int> calls,
             std::initializer_list<scmp_arg_cmp> conditions = {});

    // For the calling thread and all that it starts. False, with errno set, if the kernel refuses.
    [[nodiscard]] bool load() const;
    // Of a loaded filter that has SCMP_ACT_NOTIFY.
    [[nodiscard]] int listener() const { return seccomp_notify_fd(m_context.get()); }

private:
    std::unique_ptr<void, void (*)(scmp_filter_ctx)> m_context;
};

// What no command may do. False, with errno set, if the kernel refuses.
[[nodiscard]] bool filter_system_calls(const Orders& orders);

}  // namespace kernelpad
