#include "runner/eval/job_host.hpp"

#include <algorithm>

#include "common/text/text.hpp"
#include "runner/toolchain/torch_headers.hpp"

namespace kernelpad {
namespace {

// A workplace that no job uses is kept for later ones, but its fork servers take memory.
constexpr std::size_t k_most_idle_workplaces = 2;

}  // namespace

template <typename Key, typename Fact, typename Find>
const Fact& JobHost::find_once(std::map<Key, std::shared_future<Fact>>& facts, Key key, Find find) {
    std::unique_lock lock(m_mutex);
    if (!facts.contains(key)) {
        facts.emplace(key, std::async(std::launch::deferred, find, key));
    }
    const std::shared_future<Fact>& fact = facts.at(key);
    lock.unlock();
    return fact.get();
}

const RunnerSettings& JobHost::settings() {
    return m_settings.get();
}

const Toolchain& JobHost::toolchain(Lang lang) {
    return find_once(m_toolchains, lang, find_toolchain);
}

Runtime JobHost::runtime_for(const Config& config) {
    // kernelbot names no runtime, and leaves it to the workflow.
    return config.runtime || row_of(config.lang).runtime ? required_runtime(config) : settings().device;
}

const Gpus& JobHost::gpus(Runtime runtime) {
    return find_once(m_gpus, runtime, find_gpus);
}

std::optional<std::string> JobHost::sharing_key(const Config& config) try {
    if (row_of(config.lang).is_compiled || may_build_extension(config)) {
        return std::nullopt;
    }
    const auto* python = std::get_if<PythonInstall>(&toolchain(config.lang));
    const WarmPlan plan = python == nullptr
                              ? WarmPlan()
                              : plan_warm_start(config, settings(), python->heavy_packages, gpus(runtime_for(config)));
    if (plan.modules.empty()) {
        return std::nullopt;
    }
    // The key only gathers the jobs. WarmBox itself makes sure that a fork server suits each.
    json::array key{config.main, config.submission, json_or_null(config.arch), config.multi_gpu,
                    json_array(plan.modules)};
    for (const Define& define : config.defines) {
        if (std::ranges::count(plan.own_variables, define.name) == 0) {
            key.emplace_back(define.name + "=" + define.value.value_or("1"));
        }
    }
    for (const auto& package : python->self_writing_packages) {
        const auto names_it = [&](const SourceFile& file) { return contains(file.text, package.first); };
        key.emplace_back(std::ranges::any_of(config.sources, names_it));
    }
    return write_json(key);
} catch (const std::exception&) {
    // The job will meet the same trouble, and report it.
    return std::nullopt;
}

std::unique_ptr<JobPlace> JobHost::place_for(const std::optional<std::string>& key) {
    if (!key) {
        return std::make_unique<JobPlace>(std::make_shared<Workplace>(settings()), JobPlace::Use::alone);
    }
    const auto suits = [&](const auto& shared) { return shared.first == *key && !shared.second->is_spoilt(); };
    if (const auto found = std::ranges::find_if(m_shared, suits); found != m_shared.end()) {
        m_shared.splice(m_shared.begin(), m_shared, found);
    } else {
        m_shared.emplace_front(*key, std::make_shared<Workplace>(settings()));
    }
    auto place = std::make_unique<JobPlace>(m_shared.front().second, JobPlace::Use::shared);
    std::size_t idle = 0;
    m_shared.remove_if(
        [&](const auto& shared) { return shared.second.use_count() == 1 && ++idle > k_most_idle_workplaces; });
    return place;
}

}  // namespace kernelpad
