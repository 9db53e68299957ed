#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/json/json.hpp"

namespace kernelpad {

// The parameters of one test or benchmark, in their written order.
using Case = json::object;

// The bytes that one call of the kernel moves and the operations that it computes, if the task gives them.
struct CaseWork {
    std::optional<double> bytes;
    std::optional<double> flops;

    bool operator==(const CaseWork&) const = default;
};

class Keys;
void declare(Keys& keys, CaseWork& work);

// Prints the value as Python's str() does: True, None, 1e-05, [96, 128].
[[nodiscard]] std::string python_str(const json::value& value);

// Gives a line such as "m: 128; seed: 7". A harness reads it, and reports it back as the case's spec.
[[nodiscard]] std::string case_line(const Case& parameters);
[[nodiscard]] std::string cases_file(std::span<const Case> cases);

// Splits a spec into its keys and values. A part without a colon is a key with an empty value.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> parse_spec(std::string_view spec);

// Two specs name the same case if their keys are equal. The order and the spacing of the parameters do not matter.
[[nodiscard]] std::string case_key(std::string_view spec);

}  // namespace kernelpad
