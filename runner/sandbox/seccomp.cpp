#include "runner/sandbox/seccomp.hpp"

#include <cerrno>
#include <cstddef>

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

namespace kernelpad {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t k_own_architecture = AUDIT_ARCH_X86_64;
constexpr std::initializer_list<int> k_old_ownership_calls{SYS_chmod, SYS_chown, SYS_lchown};
#elif defined(__aarch64__)
constexpr std::uint32_t k_own_architecture = AUDIT_ARCH_AARCH64;
constexpr std::initializer_list<int> k_old_ownership_calls{};
#else
#error "kernelpad-runner supports x86-64 and AArch64"
#endif

constexpr std::uint32_t k_first_x32_call = 0x40000000;
// Newer than Debian 12's headers, and the same on every architecture.
constexpr int k_fchmodat2 = 452;
constexpr int k_setxattrat = 463;
constexpr int k_removexattrat = 466;

using Instructions = std::vector<sock_filter>;

sock_filter load_word(std::size_t offset) {
    return {BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)};
}

// Its low half.
sock_filter load_argument(std::size_t index) {
    return load_word(offsetof(seccomp_data, args) + index * sizeof(std::uint64_t));
}

sock_filter branch(unsigned test, std::uint32_t value, std::size_t skip_if_true, std::size_t skip_if_false) {
    return {static_cast<std::uint16_t>(BPF_JMP | test | BPF_K), static_cast<std::uint8_t>(skip_if_true),
            static_cast<std::uint8_t>(skip_if_false), value};
}

// The call does nothing and gives this errno, or success for 0.
sock_filter answer(int error) {
    return {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error)};
}

constexpr sock_filter k_allow_call{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW};

// Every path through `rule` must end in a verdict.
void add_rule(Instructions& program, std::initializer_list<int> calls, const Instructions& rule) {
    for (const int call : calls) {
        program.push_back(branch(BPF_JEQ, call, 0, rule.size()));
        program.insert(program.end(), rule.begin(), rule.end());
    }
}

Instructions allow_first_argument(const std::vector<std::uint32_t>& values, int error) {
    Instructions rule{load_argument(0)};
    for (const std::uint32_t value : values) {
        rule.insert(rule.end(), {branch(BPF_JEQ, value, 0, 1), k_allow_call});
    }
    rule.push_back(answer(error));
    return rule;
}

Instructions filter_for(const Orders& orders) {
    Instructions program{
        load_word(offsetof(seccomp_data, arch)), branch(BPF_JEQ, k_own_architecture, 1, 0), answer(ENOSYS),
        load_word(offsetof(seccomp_data, nr)),   branch(BPF_JGE, k_first_x32_call, 0, 1),   answer(ENOSYS),
    };

    // A new user namespace would give the capabilities back. A filter cannot read the flags of clone3.
    add_rule(program, {SYS_clone, SYS_unshare},
             {load_argument(0), branch(BPF_JSET, CLONE_NEWUSER, 0, 1), answer(EPERM), k_allow_call});
    add_rule(program,
             {SYS_clone3, SYS_io_uring_setup, SYS_bpf, SYS_keyctl, SYS_add_key, SYS_request_key, SYS_open_by_handle_at},
             {answer(ENOSYS)});
    // Lowering the supervisor's limits would blind it.
    add_rule(program, {SYS_prlimit64}, allow_first_argument({0}, EPERM));

    std::vector<std::uint32_t> families{AF_UNIX, AF_NETLINK};
    if (orders.internet_sockets) {
        families.insert(families.end(), {AF_INET, AF_INET6});
    }
    add_rule(program, {SYS_socket}, allow_first_argument(families, EACCES));

    // Landlock does not guard a file's mode or owner, and here the command owns all that the runner owns.
    // Copying tools treat a refusal as fatal, so the calls succeed and do nothing.
    if (orders.isolation == Isolation::landlock && !orders.become_nobody) {
        add_rule(program, k_old_ownership_calls, {answer(0)});
        add_rule(program, {SYS_fchmod, SYS_fchmodat, k_fchmodat2, SYS_fchown, SYS_fchownat}, {answer(0)});
        add_rule(program,
                 {SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, k_setxattrat, SYS_removexattr, SYS_lremovexattr,
                  SYS_fremovexattr, k_removexattrat, SYS_truncate},
                 {answer(ENOTSUP)});
    }
    program.push_back(k_allow_call);
    return program;
}

}  // namespace

bool filter_system_calls(const Orders& orders) {
    Instructions instructions = filter_for(orders);
    const sock_fprog program{static_cast<unsigned short>(instructions.size()), instructions.data()};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace kernelpad
