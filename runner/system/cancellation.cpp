#include "runner/system/cancellation.hpp"

#include <atomic>
#include <cerrno>
#include <csignal>

#include <sys/eventfd.h>

namespace kernelpad {
namespace {

std::atomic<bool> g_cancelled = false;
std::atomic<int> g_cancellation_event = -1;

void note_cancellation(int /*signal*/) {
    const int saved = errno;
    g_cancelled = true;
    eventfd_write(g_cancellation_event, 1);
    errno = saved;
}

}  // namespace

void catch_cancellation() {
    g_cancellation_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction action{};
    action.sa_handler = note_cancellation;
    action.sa_flags = SA_RESTART;
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        sigaction(number, &action, nullptr);
    }
}

bool cancellation_requested() {
    return g_cancelled;
}

int cancellation_descriptor() {
    return g_cancellation_event;
}

}  // namespace kernelpad
