#pragma once

#include <string>
#include <string_view>

// What must hold for any bytes at all. The unit tests check it on seeded inputs, and libFuzzer on its own.
// Each function names the property that was broken, or returns "".
namespace kernelpad {

[[nodiscard]] std::string check_result_lines(std::string_view bytes);

// Takes the bytes both as a payload and as the JSON inside one.
[[nodiscard]] std::string check_payload(std::string_view bytes);

}  // namespace kernelpad
