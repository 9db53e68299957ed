// This is linked into every native harness. If the harness dies of a signal, or is asked where it hangs, it prints
// "kernelpad: stack" and the offsets of the program's frames, innermost first. eval/native_stack.cpp reads that line.
// Nothing here runs between the program's start and a signal, and it needs no C++ runtime.

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <execinfo.h>
#include <link.h>
#include <unistd.h>

namespace {

constexpr std::size_t k_max_frames = 64;
// The frames before it are the handler's and the kernel's.
constexpr int k_interrupted_frame = 2;
constexpr unsigned k_unwinding_seconds = 2;
constexpr std::string_view k_line_start = "kernelpad: stack";

std::uintptr_t program_start = 0;
std::uintptr_t program_end = 0;
std::uintptr_t load_offset = 0;
// A handler needs a stack of its own to report that the usual one has overflowed.
std::array<char, std::size_t{64} * 1024> handler_stack;

// The program itself is the first of the loaded objects.
int note_program(dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
    load_offset = object->dlpi_addr;
    for (int index = 0; index < object->dlpi_phnum; ++index) {
        if (const auto& segment = object->dlpi_phdr[index];
            segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
            program_start = program_start == 0 ? load_offset + segment.p_vaddr : program_start;
            program_end = load_offset + segment.p_vaddr + segment.p_memsz;
        }
    }
    return 1;
}

char* append_hex(char* end, std::uintptr_t number) {
    *end++ = ' ';
    for (int shift = 60; shift >= 0; shift -= 4) {
        *end++ = "0123456789abcdef"[(number >> shift) & 15U];
    }
    return end;
}

void print_stack(int signal) {
    const int saved_errno = errno;
    const bool is_fatal = signal != SIGURG;
    // A crash must not become a hang if it happened under a lock that the unwinder needs.
    if (is_fatal) {
        alarm(k_unwinding_seconds);
    }
    std::array<void*, k_max_frames> frames{};
    const int count = backtrace(frames.data(), frames.size());
    std::array<char, k_line_start.size() + (17 * k_max_frames) + 1> line{};
    char* end = static_cast<char*>(mempcpy(line.data(), k_line_start.data(), k_line_start.size()));
    for (int index = k_interrupted_frame; index < count; ++index) {
        // A return address lies after its call, and so maybe on the next line.
        const auto address = reinterpret_cast<std::uintptr_t>(frames[index]) - (index > k_interrupted_frame ? 1 : 0);
        end = address >= program_start && address < program_end ? append_hex(end, address - load_offset) : end;
    }
    *end++ = '\n';
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), end - line.data());
    if (is_fatal) {
        // The signal is blocked until this returns, and then has its default effect.
        std::signal(signal, SIG_DFL);
        std::raise(signal);
    }
    errno = saved_errno;
}

// This runs before the job's own constructors, so a handler that they set replaces ours.
[[gnu::constructor(101)]] void install_handlers() {
    if (std::getenv("KERNELPAD_STACKS") == nullptr) {
        return;
    }
    dl_iterate_phdr(note_program, nullptr);
    // The first call loads the unwinder, which a handler could not do safely.
    void* frame = nullptr;
    backtrace(&frame, 1);

    if (stack_t stack{}; sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0) {
        stack = {.ss_sp = handler_stack.data(), .ss_size = handler_stack.size()};
        sigaltstack(&stack, nullptr);
    }
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGURG}) {
        // A sanitizer's own handler tells more.
        if (struct sigaction action{}; sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
            action.sa_handler = print_stack;
            action.sa_flags = SA_ONSTACK | SA_RESTART;
            sigaction(signal, &action, nullptr);
        }
    }
}

}  // namespace
