// Runs many jobs at once in one process, as a service would, and prints a line of JSON for each as it ends.
// The repository, API root and token come from the environment. Tests use it for waits that they must shorten.
//
//     drive-jobs '{"jobs": 300, "time_scale": 0.1, "queue_timeout": 5, "run_timeout": 5,
//                  "writes_per_minute": 80, "silence_ms": 500}'

#include <cstdio>

#include <fmt/format.h>

#include "common/json/fields.hpp"
#include "launcher/backend/github_backend.hpp"
#include "launcher/backend/job_driver.hpp"

namespace kernelpad {
namespace {

struct Batch {
    std::unique_ptr<Backend> backend;
    JobOptions options;
    StopSignal stop;
    std::uint64_t unfinished = 0;
    StopSignal all_finished;
};

Job numbered_job(std::uint64_t number) {
    return {.config = {.sources = {{"eval.py", ""}},
                       .main = "eval.py",
                       .tests = {Case{{"size", 1}}},
                       .task_name = fmt::format("job-{}", number)},
            .gpu = find_gpu(builtin_gpus(), "CPU")};
}

Async<> drive_one(Batch& batch, Job job) {
    json::object line;
    line["name"] = job.config.task_name;
    line["key"] = job.key;
    JobObserver silent;
    try {
        line["result"] = to_json(co_await run_job(*batch.backend, job, batch.options, silent, batch.stop));
    } catch (const Error& error) {
        line["error"] = error.what();
        line["hint"] = error.hint();
    }
    line["ended"] = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
    fmt::print("{}\n", write_json(line));
    if (--batch.unfinished == 0) {
        batch.all_finished.request();
    }
}

void drive_all(const Fields& plan) {
    const Settings settings = load_settings({});
    github::ClientOptions client = github_options(settings);
    client.timings = client.timings.scaled(plan.get_or("time_scale", 1.0));
    client.writes_per_minute = plan.get_or<std::uint64_t>("writes_per_minute", client.writes_per_minute);
    client.network.silence_limit =
        Millis(plan.get_or<std::int64_t>("silence_ms", client.network.silence_limit.count()));
    client.on_notice = [](std::string_view text) { fmt::print(stderr, "{}\n", text); };

    EventLoop loop;
    Batch batch{.backend = make_github_backend(loop.executor(), std::move(client), settings.ref),
                .options = {.queue_timeout = std::chrono::seconds(plan.get_or<std::int64_t>("queue_timeout", 600)),
                            .run_timeout = std::chrono::seconds(plan.get_or<std::int64_t>("run_timeout", 600))},
                .unfinished = plan.get_or<std::uint64_t>("jobs", 1)};
    loop.on_interrupt([&batch] { batch.stop.request(); });
    for (std::uint64_t number = 0; number < batch.unfinished; ++number) {
        spawn(loop.executor(), drive_one(batch, numbered_job(number)));
    }
    loop.run(batch.all_finished.wait());
}

}  // namespace
}  // namespace kernelpad

int main(int argc, char** argv) {
    try {
        const kernelpad::json::value plan = kernelpad::parse_json(argc > 1 ? argv[1] : "{}", "the plan");
        kernelpad::drive_all(kernelpad::Fields(plan, "the plan"));
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
