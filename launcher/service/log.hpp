#pragma once

#include <string_view>

namespace kernelpad::service {

// Writes one line to stderr, with the time. Whatever the text holds, it cannot pass for a second line.
void log(std::string_view text);

}  // namespace kernelpad::service
