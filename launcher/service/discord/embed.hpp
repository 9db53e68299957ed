#pragma once

#include <string_view>

#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// Builds the message that shows the job's present state. It is within Discord's limits whatever the job holds.
[[nodiscard]] json::object discord_embed(const StoredJob& job, std::string_view public_url);

}  // namespace kernelpad::service
