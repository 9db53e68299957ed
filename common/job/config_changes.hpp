#pragma once

#include <span>
#include <string_view>

#include "common/json/json.hpp"

// Variants and a batch's candidates are sent as changes to a config's JSON. A change replaces its key's value, except
// that `sources` and `headers` are merged file by file, and null removes a file.
namespace kernelpad {

// Returns the changes of those keys that turn `from` into `to`.
[[nodiscard]] json::object config_changes(const json::object& from, const json::object& to,
                                          std::span<const std::string_view> keys);

// Throws bad input if another key is changed. `who` names the owner of the changes in that error.
void apply_config_changes(json::object& config, const json::object& changes, std::span<const std::string_view> keys,
                          std::string_view who);

}  // namespace kernelpad
