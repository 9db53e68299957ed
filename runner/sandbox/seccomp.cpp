#include "runner/sandbox/seccomp.hpp"

#include <cerrno>

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/socket.h>

#include "runner/sandbox/landlock.hpp"

namespace kernelpad {
namespace {

// These calls are newer than Debian 12's libseccomp. Their numbers are the same on every architecture.
constexpr int k_fchmodat2 = 452;
constexpr int k_setxattrat = 463;
constexpr int k_removexattrat = 466;

void restrict_sockets(SeccompFilter& filter, const SandboxSpec& spec) {
    const std::uint32_t refuse = SCMP_ACT_ERRNO(EACCES);
    for (scmp_datum_t family = 0; family < AF_NETLINK; ++family) {
        if (family != AF_UNIX && !(spec.internet_sockets && (family == AF_INET || family == AF_INET6))) {
            filter.add(refuse, {SCMP_SYS(socket)}, {{0, SCMP_CMP_EQ, family}});
        }
    }
    filter.add(refuse, {SCMP_SYS(socket)}, {{0, SCMP_CMP_GT, AF_NETLINK}});
    // This kind of netlink socket leads to other processes and not to the kernel.
    filter.add(refuse, {SCMP_SYS(socket)},
               {{0, SCMP_CMP_EQ, AF_NETLINK}, {2, SCMP_CMP_MASKED_EQ, UINT32_MAX, NETLINK_USERSOCK}});
}

}  // namespace

SeccompFilter::SeccompFilter() : m_context(seccomp_init(SCMP_ACT_ALLOW), seccomp_release) {
    if (!m_context || seccomp_attr_set(m_context.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) != 0) {
        throw failure("cannot create a seccomp filter");
    }
}

void SeccompFilter::add(std::uint32_t action, std::initializer_list<int> calls,
                        std::initializer_list<scmp_arg_cmp> conditions) {
    for (const int call : calls) {
        errno = -seccomp_rule_add_array(m_context.get(), action, call, conditions.size(), conditions.begin());
        if (errno != 0) {
            throw os_failure("add a rule to the seccomp filter");
        }
    }
}

bool SeccompFilter::load() const {
    errno = -seccomp_load(m_context.get());
    return errno == 0;
}

bool filter_system_calls(const SandboxSpec& spec) {
    SeccompFilter filter;
    // A new user namespace would give the capabilities back. A filter cannot read the flags of clone3.
    filter.add(SCMP_ACT_ERRNO(EPERM), {SCMP_SYS(clone), SCMP_SYS(unshare)},
               {{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}});
    filter.add(SCMP_ACT_ERRNO(ENOSYS), {SCMP_SYS(clone3), SCMP_SYS(io_uring_setup), SCMP_SYS(bpf), SCMP_SYS(keyctl),
                                        SCMP_SYS(add_key), SCMP_SYS(request_key), SCMP_SYS(open_by_handle_at)});
    // A command that lowered the supervisor's resource limits could stop it from measuring anything.
    filter.add(SCMP_ACT_ERRNO(EPERM), {SCMP_SYS(prlimit64)}, {{0, SCMP_CMP_NE, 0}});
    restrict_sockets(filter, spec);
    // A message queue outlives its stage, and cannot be listed.
    filter.add(SCMP_ACT_ERRNO(ENOSYS), {SCMP_SYS(mq_open), SCMP_SYS(mq_unlink)});

    // Without a namespace, System V objects belong to the machine and would outlive the job.
    if (spec.isolation != Isolation::bubblewrap) {
        filter.add(SCMP_ACT_ERRNO(ENOSYS), {SCMP_SYS(shmget), SCMP_SYS(shmat), SCMP_SYS(shmctl), SCMP_SYS(semget),
                                            SCMP_SYS(semop), SCMP_SYS(semtimedop), SCMP_SYS(semctl), SCMP_SYS(msgget),
                                            SCMP_SYS(msgsnd), SCMP_SYS(msgrcv), SCMP_SYS(msgctl)});
    }
    // Landlock does not guard a file's mode or owner, and here the command owns all that the runner owns.
    // Copying tools treat a refusal as fatal, so the calls succeed and do nothing.
    if (spec.isolation == Isolation::landlock && !spec.become_nobody) {
        filter.add(SCMP_ACT_ERRNO(0), {SCMP_SYS(chmod), SCMP_SYS(fchmod), SCMP_SYS(fchmodat), k_fchmodat2,
                                       SCMP_SYS(chown), SCMP_SYS(lchown), SCMP_SYS(fchown), SCMP_SYS(fchownat)});
        filter.add(SCMP_ACT_ERRNO(ENOTSUP),
                   {SCMP_SYS(setxattr), SCMP_SYS(lsetxattr), SCMP_SYS(fsetxattr), k_setxattrat, SCMP_SYS(removexattr),
                    SCMP_SYS(lremovexattr), SCMP_SYS(fremovexattr), k_removexattrat, SCMP_SYS(truncate)});
    }
    if (spec.isolation == Isolation::landlock && spec.landlock_version < k_landlock_with_truncate) {
        // O_TRUNC empties even a file that is opened only for reading.
        filter.add(SCMP_ACT_ERRNO(EACCES), {SCMP_SYS(open)}, {{1, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_TRUNC, O_TRUNC}});
        filter.add(SCMP_ACT_ERRNO(EACCES), {SCMP_SYS(openat)}, {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_TRUNC, O_TRUNC}});
        filter.add(SCMP_ACT_ERRNO(ENOSYS), {SCMP_SYS(openat2)});
    }
    return filter.load();
}

}  // namespace kernelpad
