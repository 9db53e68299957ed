#include "emulator.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include <time.h>
#include <ucontext.h>

namespace {

// The threads of a block are fibers, each running until it has to wait for the others.
struct Fiber {
    ucontext_t context;
    bool finished;
    float offered;
    char stack[16384];
};

struct Launch {
    dim3 blocks;
    dim3 threads;
    std::function<void()> kernel;
};

Fiber fibers[1024];
unsigned current = 0;
ucontext_t scheduler;
std::vector<Launch> queue;
std::vector<std::function<void()>> held;
const Launch* running = nullptr;
bool has_launched = false;
long long clock_ns = 0;

class Barrier {
public:
    void wait(unsigned members) {
        const unsigned round = m_arrivals++ / members;
        while (m_arrivals / members == round) {
            swapcontext(&fibers[current].context, &scheduler);
        }
    }

private:
    unsigned m_arrivals = 0;
};

Barrier block_barrier;
std::map<unsigned, Barrier> warp_barriers;

void run_fiber() {
    running->kernel();
    fibers[current].finished = true;
}

void run_block() {
    const unsigned count = blockDim.x * blockDim.y;
    block_barrier = {};
    warp_barriers.clear();
    for (unsigned i = 0; i < count; ++i) {
        Fiber& fiber = fibers[i];
        fiber.finished = false;
        getcontext(&fiber.context);
        fiber.context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
        fiber.context.uc_link = &scheduler;
        makecontext(&fiber.context, run_fiber, 0);
    }
    for (unsigned left = count; left > 0;) {
        for (current = 0; current < count; ++current) {
            if (!fibers[current].finished) {
                threadIdx = {current % blockDim.x, current / blockDim.x};
                swapcontext(&scheduler, &fibers[current].context);
                left -= fibers[current].finished ? 1 : 0;
            }
        }
    }
}

}  // namespace

// This replaces the C library's clock, so that the harness decides alike on any machine. Reading it takes 1 µs, and a
// kernel takes 2 ms.
extern "C" int clock_gettime(clockid_t /*clock*/, timespec* time) noexcept {
    clock_ns += 1000;
    *time = {clock_ns / 1'000'000'000, clock_ns % 1'000'000'000};
    return 0;
}

extern "C" {
int emulator_last_error = 0;
}

void __syncthreads() { block_barrier.wait(blockDim.x * blockDim.y); }

namespace emulator {

void log(const char* call, const char* detail) {
    static std::FILE* const file = std::getenv("EMULATOR_LOG") ? std::fopen(std::getenv("EMULATOR_LOG"), "a") : nullptr;
    if (file != nullptr) {
        std::fprintf(file, "%s%s\n", call, detail);
    }
}

int call(const char* name) {
    log(name);
    const char* failing = std::getenv("EMULATOR_FAIL");
    return has_launched && failing != nullptr && std::strcmp(failing, name) == 0 ? 1 : 0;
}

void enqueue(dim3 blocks, dim3 threads, std::function<void()> kernel) {
    log("launch");
    has_launched = true;
    queue.push_back({blocks, threads, std::move(kernel)});
    if (!held.empty() && std::getenv("EMULATOR_ONE_STREAM") != nullptr) {
        held.emplace_back(drain);
    }
}

void on_default_stream(std::function<void()> work) { held.empty() ? work() : held.push_back(std::move(work)); }

void hold_default_stream(std::function<void()> callback) { held.push_back(std::move(callback)); }

void drain() {
    for (const std::function<void()>& work : std::exchange(held, {})) {
        work();
    }
    for (const Launch& launch : std::exchange(queue, {})) {
        running = &launch;
        clock_ns += 2'000'000;
        blockDim = launch.threads;
        for (unsigned block = 0; block < launch.blocks.x * launch.blocks.y; ++block) {
            blockIdx = {block % launch.blocks.x, block / launch.blocks.x};
            run_block();
        }
    }
}

float shuffle_xor(float value, unsigned distance, unsigned lanes) {
    Barrier& barrier = warp_barriers[current / lanes];
    fibers[current].offered = value;
    barrier.wait(lanes);
    const float received = fibers[current ^ distance].offered;
    barrier.wait(lanes);
    return received;
}

}  // namespace emulator
