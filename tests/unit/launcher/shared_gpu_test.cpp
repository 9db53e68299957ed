#include <doctest/doctest.h>

#include "launcher/backends/local/gpu_pool.hpp"

namespace kernelpad {

TEST_CASE("jobs beyond the number of GPUs go to the GPU that has fewest") {
    EventLoop loop;
    const std::unique_ptr<GpuPool> pool =
        GpuPool::of_machine({{"system", {{"runtime", "CUDA"}, {"device_count", 2}}}}, {}, 4);
    std::vector<std::unique_ptr<GpuPool::Lease>> jobs;
    const auto add_job = [&](const std::vector<std::string>& preferred) {
        return jobs.emplace_back(loop.run(pool->lease(1, preferred)))->devices().at(0);
    };
    CHECK(add_job({}) == "0");
    CHECK(add_job({}) == "1");
    CHECK(add_job({"1"}) == "1");
    CHECK(add_job({"1"}) == "0");
    jobs.at(1).reset();
    CHECK(pool->longest_idle() == std::vector<std::string>{"1"});
    CHECK(add_job({}) == "1");
}

}  // namespace kernelpad
