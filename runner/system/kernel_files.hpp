#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"

// For /proc and /sys, where a file has no size and may vanish at any moment. Nothing here throws.
namespace kernelpad {

[[nodiscard]] std::string read_to_end(int descriptor);

// "" if it cannot be read.
[[nodiscard]] std::string read_kernel_file(const fs::path& path);

// The rest of the first line that reads `key value` or `key: value`.
[[nodiscard]] std::optional<std::string_view> kernel_field(std::string_view text, std::string_view key);
// The number that it begins with.
[[nodiscard]] std::optional<std::uint64_t> kernel_number(std::string_view text, std::string_view key);

// The names in the folder that are numbers, in ascending order.
[[nodiscard]] std::vector<int> numbered_entries(const fs::path& folder);

}  // namespace kernelpad
