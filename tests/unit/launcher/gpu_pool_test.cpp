#include "launcher/backends/local/gpu_pool.hpp"

#include <doctest/doctest.h>

namespace kernelpad {

TEST_CASE("a job's GPU is chosen through the variable that has the last word") {
    const auto second_lease = [](const char* runtime, Environment environment) {
        const json::value description{{"system", {{"runtime", runtime}, {"device_count", 2}}}};
        EventLoop loop;
        const std::unique_ptr<GpuPool> pool = GpuPool::of_machine(description, environment);
        const std::unique_ptr<GpuPool::Lease> first = loop.run(pool->lease(1));
        loop.run(pool->lease(1))->apply_to(environment);
        return environment;
    };
    CHECK(second_lease("CUDA", {}) == Environment{{"CUDA_VISIBLE_DEVICES", "1"}});
    CHECK(second_lease("ROCm", {}) == Environment{{"ROCR_VISIBLE_DEVICES", "1"}});
    CHECK(second_lease("ROCm", {{"ROCR_VISIBLE_DEVICES", "4,6"}}) == Environment{{"ROCR_VISIBLE_DEVICES", "6"}});
    CHECK(second_lease("ROCm", {{"ROCR_VISIBLE_DEVICES", "4,6,7"}, {"HIP_VISIBLE_DEVICES", "0,2"}}) ==
          Environment{{"ROCR_VISIBLE_DEVICES", "4,6,7"}, {"HIP_VISIBLE_DEVICES", "2"}});
    CHECK_FALSE(GpuPool::of_machine({{"system", {{"runtime", "CUDA"}, {"device_count", 1}}}}, {}));
}

TEST_CASE("jobs that ask for the GPU that has been idle for longest go round, and others get the first") {
    EventLoop loop;
    GpuPool pool("CUDA_VISIBLE_DEVICES", {"0", "1", "2"});
    std::string order;
    for (int i = 0; i < 4; ++i) {
        order += loop.run(pool.lease(1, pool.longest_idle()))->devices().front();
    }
    CHECK(order == "0120");
    CHECK(loop.run(pool.lease(1))->devices().front() == "0");
    const std::unique_ptr<GpuPool::Lease> all = loop.run(pool.lease(3));
    CHECK(all->devices() == std::vector<std::string>{"0", "1", "2"});
    CHECK(pool.longest_idle().empty());
}

}  // namespace kernelpad
