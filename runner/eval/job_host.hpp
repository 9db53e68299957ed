#pragma once

#include <atomic>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "runner/eval/workplace.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

// What the jobs of one run have in common. Each fact of the machine is found once, by the first job that asks, and any
// thread may ask. A function that has thrown throws the same for every job.
class JobHost {
public:
    [[nodiscard]] const RunnerSettings& settings();
    [[nodiscard]] const Toolchain& toolchain(Lang lang);
    // The runtime that the job is to run on.
    [[nodiscard]] Runtime runtime_for(const Config& config);
    [[nodiscard]] const Gpus& gpus(Runtime runtime);

    // Jobs with the same key can share a fork server. A job has none if it starts cold, or if its build is slow: that
    // one needs a workplace of its own, so that it can be built while another job is measured.
    [[nodiscard]] std::optional<std::string> sharing_key(const Config& config);
    // Returns a place in a new workplace, or in the one that all jobs with this key share.
    [[nodiscard]] std::unique_ptr<JobPlace> place_for(const std::optional<std::string>& key);

    // A later job would gain from `kernelpad-runner --prepare`.
    std::atomic<bool> wants_preparation = false;

private:
    template <typename Key, typename Fact, typename Find>
    const Fact& find_once(std::map<Key, std::shared_future<Fact>>& facts, Key key, Find find);

    std::mutex m_mutex;
    std::shared_future<RunnerSettings> m_settings =
        std::async(std::launch::deferred, [] { return read_runner_settings(current_environment()); });
    std::map<Lang, std::shared_future<Toolchain>> m_toolchains;
    std::map<Runtime, std::shared_future<Gpus>> m_gpus;
    // The one that was asked for last comes first.
    std::list<std::pair<std::string, std::shared_ptr<Workplace>>> m_shared;
};

}  // namespace kernelpad
