#pragma once

#include <span>
#include <string>

#include "launcher/cli/console.hpp"

namespace kernelpad {

inline void print_warnings(std::span<const std::string> warnings, Console& console) {
    for (const std::string& warning : warnings) {
        console.note("warning: " + warning);
    }
}

}  // namespace kernelpad
