#pragma once

#include <span>
#include <string>

#include "launcher/task/prepared_job.hpp"

namespace kernelpad {

struct SweptFile {
    // The file's name as the user typed it.
    std::string name;
    Config config;
};

// Makes a variant for every file with every combination of values. Each of `choices` is NAME or NAME=VALUE,VALUE...
// A comma belongs to a value if it is in brackets or double quotes, or follows a backslash. Throws bad input.
[[nodiscard]] std::vector<Variant> sweep_variants(const Config& job, std::span<const SweptFile> files,
                                                  std::span<const std::string> choices);

}  // namespace kernelpad
