#include "launcher/batch/run_plan.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "common/base/limits.hpp"
#include "common/job/batch.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// A service adds a few keys to the config.
constexpr std::uint64_t k_max_run_bytes = k_max_config_bytes - (64 * k_kib);
// The jobs of one run are in memory together, each with its own copy of its task.
constexpr std::uint64_t k_max_unpacked_run_bytes = 128 * k_mib;

std::uint64_t bytes_of_files(const Config& config) {
    std::uint64_t bytes = 0;
    for (const auto* files : {&config.sources, &config.headers}) {
        for (const SourceFile& file : *files) {
            bytes += file.text.size();
        }
    }
    return bytes;
}

Config checked_batch(std::span<const Config> jobs, std::chrono::seconds time_limit) {
    Config config = make_batch(jobs);
    config.batch->time_limit = time_limit;
    if (const std::size_t bytes = write_json(to_json(config), JsonStyle::python).size(); bytes > k_max_run_bytes) {
        throw bad_input(fmt::format("the task and the submission come to {}, more than the limit of {}",
                                    format_bytes(bytes), format_bytes(k_max_run_bytes)));
    }
    validate(config);
    return config;
}

}  // namespace

std::vector<CandidateIndices> share_out(std::span<const Candidate> candidates, CandidateIndices missing,
                                        std::size_t runs) {
    std::map<std::pair<std::string, std::vector<std::string>>, std::size_t> task_numbers;
    std::vector<std::size_t> task_of(candidates.size());
    for (const std::size_t index : missing) {
        const ManifestEntry& entry = candidates[index].entry;
        task_of[index] = task_numbers.emplace(std::pair(entry.task, entry.sizes), task_numbers.size()).first->second;
    }
    std::ranges::sort(missing, {}, [&](std::size_t index) { return std::pair(task_of[index], index); });
    std::map<std::string, CandidateIndices> by_gpu;
    for (const std::size_t index : missing) {
        by_gpu[candidates[index].gpu].push_back(index);
    }

    std::vector<CandidateIndices> shares;
    for (const auto& [gpu, indices] : by_gpu) {
        const std::size_t size = indices.size();
        const std::size_t count =
            std::clamp<std::size_t>(((runs * size) + (missing.size() / 2)) / missing.size(), 1, size);
        for (std::size_t part = 0; part < count; ++part) {
            const auto share = std::span(indices).first(size * (part + 1) / count).subspan(size * part / count);
            shares.emplace_back(share.begin(), share.end());
        }
    }
    return shares;
}

PackedRun pack_run(std::span<const Candidate> candidates, std::span<const std::size_t> share, const fs::path& folder,
                   const BatchRequest& request, std::chrono::seconds time_limit) {
    PackedRun run;
    std::vector<Config> jobs;
    for (std::uint64_t bytes = 0;
         jobs.size() < std::min(share.size(), k_max_candidates) && bytes < k_max_unpacked_run_bytes;) {
        try {
            auto [job, digest] =
                prepare_candidate(candidates[share[jobs.size()]].entry, folder, request, [](auto /*told_already*/) {});
            bytes += bytes_of_files(job.config);
            jobs.push_back(std::move(job.config));
            run.digests.push_back(std::move(digest));
            run.job = std::move(job);
        } catch (const Error&) {
            // A file has changed since the batch began. Its candidate is reported once it is the first of a run.
            if (jobs.empty()) {
                throw;
            }
            break;
        }
    }
    for (std::size_t count = jobs.size();; count = (count + 1) / 2) {
        try {
            run.job.config = checked_batch(std::span(jobs).first(count), time_limit);
            run.digests.resize(count);
            return run;
        } catch (const Error& error) {
            if (count == 1) {
                throw error.within(candidates[share.front()].entry.location);
            }
        }
    }
}

}  // namespace kernelpad
