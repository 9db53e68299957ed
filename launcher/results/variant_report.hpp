#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/job/result.hpp"
#include "launcher/results/document.hpp"

namespace kernelpad {

// "+3.1%" and "+1.0% to +4.9%", or a dash.
[[nodiscard]] std::string format_change(const std::optional<PairedChange>& change);
[[nodiscard]] std::string format_bounds(const std::optional<PairedChange>& change);

// A few lines on why a run did not pass, or "".
[[nodiscard]] std::string first_failure(const std::vector<EvalResult>& runs);

// Their table, and why each that failed did so.
void add_variants(Document& document, const std::vector<VariantResult>& variants);

}  // namespace kernelpad
