#include "launcher/artifacts/artifact_index.hpp"

#include <set>
#include <tuple>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

std::string describe_names(std::span<const Artifact> index) {
    constexpr std::size_t most_shown = 10;
    if (index.empty()) {
        return "it has none: they may have expired, or the run has not uploaded them yet";
    }
    std::set<std::string_view> names;
    for (const Artifact& artifact : index) {
        names.insert(artifact.name);
    }
    const bool too_many = names.size() > most_shown;
    const auto end = too_many ? std::next(names.begin(), most_shown) : names.end();
    return fmt::format("it has: {}{}", fmt::join(names.begin(), end, ", "), too_many ? ", ..." : "");
}

}  // namespace

const Artifact* find_newest(std::span<const Artifact> index, std::string_view name) {
    // Ids only break ties: GitHub does not promise that they grow with time.
    const auto age = [](const Artifact& artifact) { return std::tie(artifact.created_at, artifact.id); };
    const Artifact* newest = nullptr;
    for (const Artifact& artifact : index) {
        if (artifact.name == name && (newest == nullptr || age(artifact) > age(*newest))) {
            newest = &artifact;
        }
    }
    return newest;
}

const Artifact* find_artifact(std::span<const Artifact> index, std::string_view name) {
    const Artifact* artifact = find_newest(index, name);
    for (const Artifact& candidate : index) {
        artifact = artifact == nullptr && std::to_string(candidate.id) == name ? &candidate : artifact;
    }
    return artifact;
}

const Artifact& require_artifact(std::span<const Artifact> index, std::string_view name) {
    const Artifact* artifact = find_artifact(index, name);
    if (artifact == nullptr) {
        throw failure(fmt::format("the run has no artifact named '{}'", name), describe_names(index));
    }
    if (artifact->expired) {
        const std::string when = artifact->expires_at ? " on " + format_time(*artifact->expires_at) : "";
        throw failure(fmt::format("the artifact '{}' expired{}", name, when), "run the job again");
    }
    return *artifact;
}

std::optional<std::string> expected_sha256(const Artifact& artifact) {
    constexpr std::string_view prefix = "sha256:";
    if (!artifact.digest || !artifact.digest->starts_with(prefix)) {
        return std::nullopt;
    }
    return to_lower(artifact.digest->substr(prefix.size()));
}

json::object index_to_json(std::span<const Artifact> index) {
    json::array artifacts;
    for (const Artifact& artifact : index) {
        artifacts.emplace_back(to_json(artifact));
    }
    return {{"artifacts", std::move(artifacts)}};
}

void fix_up_download_urls(Result& result, std::span<const Artifact> index) {
    const Artifact* profile = find_newest(index, k_profile_artifact);
    const bool is_available = profile != nullptr && !profile->expired;
    for (EvalResult& run : result.runs) {
        if (run.profile) {
            run.profile->download_url = is_available ? std::optional(profile->public_download_url) : std::nullopt;
        }
    }
}

}  // namespace kernelpad
