#pragma once

#include <set>
#include <string>
#include <string_view>

#include "runner/toolchain/native_steps.hpp"

// Decides who should have defined a symbol that the linker did not find.
//
// A task does not list the functions that a submission must define. A symbol is taken to be the submission's if the
// submission names it, or if it is declared in the same header as a symbol that the submission names. A submission that
// names nothing that the task needs has not done its part, so every missing symbol is then its own.
namespace kernelpad {

// Reads the symbols out of the errors of ld, gold, lld or mold, which must have run with --no-demangle.
[[nodiscard]] std::set<std::string> undefined_symbols(std::string_view errors);

// Call this after a failed link. Returns the task's fault if the program links as soon as the symbols that the task
// should have defined are filled in, and otherwise "".
[[nodiscard]] std::string find_symbols_missing_from_task(const BuildContext& context, const NativeSteps& native);

}  // namespace kernelpad
