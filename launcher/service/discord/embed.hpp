#pragma once

#include <string_view>

#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// How Discord shows a job as it stands. It is within Discord's limits whatever the job holds.
[[nodiscard]] json::object discord_embed(const StoredJob& job, std::string_view public_url);

}  // namespace kernelpad::service
