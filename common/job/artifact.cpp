#include "common/job/artifact.hpp"

namespace kernelpad {

Artifact artifact_from_json(const Fields& fields) {
    Artifact artifact;
    artifact.name = fields.get<std::string>("name");
    artifact.id = fields.get<std::uint64_t>("id");
    artifact.size_in_bytes = fields.get<std::uint64_t>("size_in_bytes");
    artifact.digest = fields.find<std::string>("digest");
    artifact.expired = fields.get_or("expired", false);
    artifact.created_at = parse_time(fields.text("created_at"));
    artifact.expires_at = parse_time(fields.text("expires_at"));
    artifact.archive_download_url = fields.get<std::string>("archive_download_url");
    artifact.public_download_url = fields.text("public_download_url");
    return artifact;
}

json::object to_json(const Artifact& artifact) {
    const auto time_or_null = [](std::optional<WallTime> time) {
        return time ? json::value(format_time(*time)) : json::value();
    };
    return {
        {"name", artifact.name},
        {"id", artifact.id},
        {"size_in_bytes", artifact.size_in_bytes},
        {"digest", json_or_null(artifact.digest)},
        {"expired", artifact.expired},
        {"created_at", time_or_null(artifact.created_at)},
        {"expires_at", time_or_null(artifact.expires_at)},
        {"archive_download_url", artifact.archive_download_url},
        {"public_download_url", artifact.public_download_url},
    };
}

}  // namespace kernelpad
