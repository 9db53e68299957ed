#include <future>
#include <thread>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "runner/system/device_lease.hpp"
#include "runner/toolchain/without_device.hpp"

namespace kernelpad {
namespace {

Gpus gpus_at(const std::vector<std::string>& addresses) {
    Gpus gpus{.runtime = Runtime::cuda};
    for (const std::string& address : addresses) {
        gpus.devices.push_back({.name = "H100", .pci_address = address});
    }
    return gpus;
}

}  // namespace

TEST_CASE("each half of the cores has whole cores on every socket") {
    const TempDir topology;
    // The sockets' CPUs alternate, and a core's second thread has the number of its first plus 8.
    Cpus cpus;
    for (int cpu = 0; cpu < 16; ++cpu) {
        const fs::path folder = topology.path() / fmt::format("cpu{}/topology", cpu);
        write_file(folder / "physical_package_id", fmt::format("{}\n", cpu % 2));
        write_file(folder / "thread_siblings_list", fmt::format("{},{}\n", cpu % 8, (cpu % 8) + 8));
        cpus.push_back(cpu);
    }
    const std::optional<CoreHalves> halves = halve_cores(cpus, topology.path());
    REQUIRE(halves);
    CHECK(halves->for_lease == Cpus{0, 1, 4, 5, 8, 9, 12, 13});
    CHECK(halves->for_builds == Cpus{2, 3, 6, 7, 10, 11, 14, 15});
    CHECK_FALSE(halve_cores({0, 8}, topology.path()));
}

TEST_CASE("a job leases all that it can touch") {
    const TempDir folder;
    const RunnerSettings settings{.lease_folder = folder.path()};
    const auto locks = [&](const Config& config) {
        JobDevice device(settings);
        device.assign(config, gpus_at({"0B"}));
        std::string names;
        for (const auto& [name, description] : device.locks()) {
            names += name + " ";
        }
        return names;
    };
    CHECK(locks({.lang = Lang::cu}) == "gpu-0b ");
    CHECK(locks({.lang = Lang::cpp}) == "cpu ");
    CHECK(locks({.lang = Lang::py}) == "gpu-0b ");
    Config for_cpu{.lang = Lang::py};
    for_cpu.runtime = Runtime::cpu;
    CHECK(locks(for_cpu) == "cpu gpu-0b ");
}

TEST_CASE("threads take turns on overlapping GPUs, and a holder's further leases are free") {
    const TempDir folder;
    const RunnerSettings settings{.lease_folder = folder.path()};
    std::map<std::string, std::atomic<int>> users;
    std::atomic<int> clashes = 0;
    const auto work = [&](const std::vector<std::string>& addresses) {
        JobDevice device(settings);
        JobDevice other_job(settings);
        device.assign({.lang = Lang::cu}, gpus_at(addresses));
        other_job.assign({.lang = Lang::cu}, gpus_at(addresses));
        for (int turn = 0; turn < 20; ++turn) {
            const DeviceLease outer(device, DeviceUse::timed);
            for (const std::string& address : addresses) {
                clashes += users.at(address)++;
            }
            std::ignore = DeviceLease(other_job, DeviceUse::untimed);
            std::this_thread::sleep_for(std::chrono::microseconds(200));
            for (const std::string& address : addresses) {
                --users.at(address);
            }
        }
        return DeviceLease::is_held_by_this_thread() || device.is_held();
    };
    for (const char* address : {"a", "b", "c"}) {
        users[address] = 0;
    }
    std::vector<std::future<bool>> threads;
    for (const std::vector<std::string>& addresses :
         std::vector<std::vector<std::string>>{{"a", "b"}, {"c", "b"}, {"c", "a"}, {"a"}}) {
        threads.push_back(std::async(std::launch::async, work, addresses));
    }
    for (std::future<bool>& still_holds : threads) {
        CHECK_FALSE(still_holds.get());
    }
    CHECK(clashes == 0);
}

TEST_CASE("only a GPU compiler's `native` needs the GPU") {
    for (const char* text : {"-arch=native", "['-arch', 'native']", "nvcc -arch native", "--offload-arch=native"}) {
        CHECK_MESSAGE(may_build_for_native_gpu(text), text);
    }
    for (const char* text : {"-march=native -mtune=native", "at::native::add", "<ATen/native/Loops.cuh>", "native"}) {
        CHECK_FALSE_MESSAGE(may_build_for_native_gpu(text), text);
    }
}

}  // namespace kernelpad
