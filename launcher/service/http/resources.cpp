#include "launcher/service/http/resources.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/resource.h>

#include "common/http/server.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {
namespace {

// Jobs need these for the database, the connections to GitHub and its storage, and the profiles that are being copied.
constexpr std::size_t k_descriptors_for_jobs = 96;
constexpr std::size_t k_descriptors_of_a_local_job = 8;
constexpr std::size_t k_spare_descriptors = 1024;

}  // namespace

ClientDescriptors divide_descriptors(const Options& options) {
    const std::size_t reserved =
        k_descriptors_for_jobs + (k_descriptors_of_a_local_job * options.backends.local_jobs) + http::k_most_dismissed;
    const rlim_t wanted = (2 * options.connections) + reserved + k_spare_descriptors;
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) {
        throw os_failure("read the limit of open files");
    }
    if (const rlimit raised{std::min(wanted, limit.rlim_max), limit.rlim_max};
        limit.rlim_cur < wanted && setrlimit(RLIMIT_NOFILE, &raised) == 0) {
        limit = raised;
    }

    const std::size_t most = std::min(limit.rlim_cur, wanted);
    const std::size_t for_clients = std::max(most - std::min(most, reserved), most / 4);
    const std::size_t connections = std::min(options.connections, for_clients - (for_clients / 8));
    if (connections < options.connections) {
        log(fmt::format("the limit of {} open files leaves room for {} connections; raise `ulimit -n` for more", most,
                        connections));
    }
    return {.connections = connections, .files = for_clients - connections};
}

// By default glibc raises its mmap threshold to the size of the largest result, and each thread then keeps that much.
void keep_heap_small() {
    mallopt(M_MMAP_THRESHOLD, k_mib);
    mallopt(M_TRIM_THRESHOLD, 2 * k_mib);
    mallopt(M_ARENA_MAX, 1);
}

}  // namespace kernelpad::service
