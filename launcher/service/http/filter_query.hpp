#pragma once

#include <span>

#include "launcher/service/http/router.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// Reads a filter from the query, and narrows it to the jobs that the caller may see. Throws bad input for a parameter
// that is neither a filter nor one of `others`.
[[nodiscard]] JobFilter filter_of(const Call& call, std::span<const std::string_view> others = {});

}  // namespace kernelpad::service
