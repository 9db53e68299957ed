#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/job/summary.hpp"
#include "launcher/results/document.hpp"

namespace kernelpad {

// These give "+3.1%" and "+1.0% to +4.9%", or a dash.
[[nodiscard]] std::string format_change(const std::optional<PairedChange>& change);
[[nodiscard]] std::string format_bounds(const std::optional<PairedChange>& change);

// Adds the cause and its detail, for a report that does not show the stage's whole output.
void add_failure(Document& document, const JobFailure& failure);

// Adds why each failed variant did so, and then a table of all.
void add_variants(Document& document, const std::vector<VariantResult>& variants, const Summary& summary);

// Adds a table of a batch's candidates.
void add_candidates(Document& document, const std::vector<CandidateResult>& candidates, const Summary& summary);

}  // namespace kernelpad
