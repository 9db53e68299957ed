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

// What one call of the kernel moves and computes in a case, as far as the task says.
struct CaseWork {
    std::optional<double> bytes;
    std::optional<double> flops;

    bool operator==(const CaseWork&) const = default;
};

class Keys;
void declare(Keys& keys, CaseWork& work);

// As Python's str() prints the value: True, None, 1e-05, [96, 128].
[[nodiscard]] std::string python_str(const json::value& value);

// "m: 128; seed: 7", the line that a harness reads and reports back as the case's spec.
[[nodiscard]] std::string case_line(const Case& parameters);
[[nodiscard]] std::string cases_file(std::span<const Case> cases);

// The keys and values of a spec. A part without a colon is a key with an empty value.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> parse_spec(std::string_view spec);

}  // namespace kernelpad
