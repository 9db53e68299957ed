#pragma once

#include <span>
#include <string_view>

#include "common/job/artifact.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

inline constexpr std::string_view k_result_artifact = "run-result";
inline constexpr std::string_view k_profile_artifact = "profile-data";
inline constexpr std::string_view k_build_artifact = "build-output";
inline constexpr std::string_view k_result_member = "result.json";

// Re-runs can leave several artifacts of one name. Returns the newest, or null if there is none.
[[nodiscard]] const Artifact* find_newest(std::span<const Artifact> index, std::string_view name);

// Returns the newest artifact of that name, or else the one with that id.
[[nodiscard]] const Artifact* find_artifact(std::span<const Artifact> index, std::string_view name);
// Finds the artifact in the same way. Throws if it has expired, or if there is none, and then says what there is.
[[nodiscard]] const Artifact& require_artifact(std::span<const Artifact> index, std::string_view name);

// Returns the digest in lower-case hex. Old uploaders give no digest, and a size that is not the zip's.
[[nodiscard]] std::optional<std::string> expected_sha256(const Artifact& artifact);

[[nodiscard]] json::object index_to_json(std::span<const Artifact> index);

// Points every profile's download_url at the profile artifact, or clears it if there is none to download.
void fix_up_download_urls(Result& result, std::span<const Artifact> index);

}  // namespace kernelpad
