#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/job/config.hpp"

// A task's harness is compiled without the macros that it does not use, so that a new value for one of the submission's
// finds the harness in the cache. Searching the text would miss a name that is pasted together, so the preprocessor
// decides: it fails on any use of a name that has been poisoned.
namespace kernelpad {

// Preprocesses a source with these macros, after this header, and returns whether that went well.
using TryPreprocessor = std::function<bool(const std::vector<Define>& defines, const std::string& header)>;

// Returns the macros with which a source must be compiled. `task_texts` are the task's own files, and `other_words` all
// else that reaches the compiler's command line.
[[nodiscard]] std::vector<Define> macros_in_use(const std::vector<Define>& defines,
                                                const std::vector<std::string_view>& task_texts,
                                                const std::vector<std::string>& other_words,
                                                const TryPreprocessor& try_preprocessor);

}  // namespace kernelpad
