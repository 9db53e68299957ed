#include "common/job/artifact.hpp"

#include "common/json/keys.hpp"

namespace kernelpad {

void declare(Keys& keys, Artifact& artifact) {
    keys.require("name", artifact.name);
    keys.require("id", artifact.id);
    keys.require("size_in_bytes", artifact.size_in_bytes);
    keys.add("digest", artifact.digest);
    keys.add("expired", artifact.expired);
    keys.add("created_at", artifact.created_at);
    keys.add("expires_at", artifact.expires_at);
    keys.require("archive_download_url", artifact.archive_download_url);
    keys.add("public_download_url", artifact.public_download_url);
}

Artifact artifact_from_json(const Fields& fields) {
    return read_keys<Artifact>(fields);
}

json::object to_json(const Artifact& artifact) {
    return write_keys(artifact);
}

}  // namespace kernelpad
