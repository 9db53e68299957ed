#pragma once

#include <span>
#include <string>

#include "launcher/task/draft.hpp"

namespace kernelpad {

struct SweptFile {
    // As it was typed.
    std::string name;
    Config config;
};

// A variant for every file with every combination of values. Each of `choices` is NAME or NAME=VALUE,VALUE...
// Throws bad input.
[[nodiscard]] std::vector<Variant> sweep_variants(const Config& job, std::span<const SweptFile> files,
                                                  std::span<const std::string> choices);

}  // namespace kernelpad
