#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "common/json/fields.hpp"

namespace kernelpad {

// One line of a run's artifact index.
struct Artifact {
    std::string name;
    std::uint64_t id = 0;
    std::uint64_t size_in_bytes = 0;
    // "sha256:<hex>" of the stored bytes. Old uploaders give none.
    std::optional<std::string> digest;
    bool expired = false;
    std::optional<WallTime> created_at;
    std::optional<WallTime> expires_at;
    // A program downloads from this address, with a token.
    std::string archive_download_url;
    // A person opens this address in a browser.
    std::string public_download_url;
};

class Keys;
void declare(Keys& keys, Artifact& artifact);

// Reads GitHub's artifact object as well as ours; the former has no public_download_url.
[[nodiscard]] Artifact artifact_from_json(const Fields& fields);
[[nodiscard]] json::object to_json(const Artifact& artifact);

}  // namespace kernelpad
