#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "runner/eval/job_host.hpp"
#include "runner/eval/timed_job.hpp"

namespace kernelpad {

inline constexpr const char* k_profile_folder = "profile_data";
inline constexpr const char* k_listings_folder = "build_output";

// Returns the job of one submission. Its profiles and compiler output go into their folders under `folder`. The config
// and the host must outlive it.
[[nodiscard]] std::unique_ptr<BuiltJob> make_evaluation(const Config& config, const fs::path& folder, JobHost& host,
                                                        const std::optional<std::string>& sharing_key);

// kernelbot's reader ignores the top level of a result and needs a `run`, so the reason goes there too.
[[nodiscard]] EvalResult stage_not_run(const std::string& key, Verdict verdict, const std::string& reason);

[[nodiscard]] std::string message_with_hint(const std::exception& error);
// This is for the log.
[[nodiscard]] std::string verdict_in_words(Verdict verdict, const std::string& reason);

}  // namespace kernelpad
