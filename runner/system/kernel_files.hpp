#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"

// These functions read /proc and /sys, where a file has no size and may vanish at any moment. None throws.
namespace kernelpad {

[[nodiscard]] std::string read_to_end(int descriptor);

// Returns an empty string if the file cannot be read.
[[nodiscard]] std::string read_kernel_file(const fs::path& path);

// Returns the value of the first line that reads `key value` or `key: value`.
[[nodiscard]] std::optional<std::string_view> kernel_field(std::string_view text, std::string_view key);
// Returns the number with which that value begins.
[[nodiscard]] std::optional<std::uint64_t> kernel_number(std::string_view text, std::string_view key);

// Returns the names in the folder that are numbers, in ascending order.
[[nodiscard]] std::vector<int> numbered_entries(const fs::path& folder);

}  // namespace kernelpad
