#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/config.hpp"

namespace kernelpad {

// The prerequisites in a make rule, as a compiler writes one for -MD.
[[nodiscard]] std::vector<std::string> parse_dependency_file(std::string_view text);
[[nodiscard]] std::vector<std::string> read_dependency_file(const fs::path& path);

// `source` and the task's files whose names it quotes, directly or through one another. The compiler's own list
// leaves out .incbin, may leave out what only device code includes, and was written with the submission in reach.
[[nodiscard]] std::vector<const SourceFile*> files_named_by(const SourceFile& source, const Config& config);

}  // namespace kernelpad
