#pragma once

#include <span>

#include "launcher/service/http/router.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// From the query, within what the caller may see. Throws bad input at a parameter that is no filter and none of
// `others`.
[[nodiscard]] JobFilter filter_of(const Call& call, std::span<const std::string_view> others = {});

}  // namespace kernelpad::service
