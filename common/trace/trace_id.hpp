#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "common/job/profile_options.hpp"

namespace kernelpad::tracing {

// Puts a new UUID, as 32 upper-case hex digits, for `{uuid}` and the number for `{index}`. All other text stays.
[[nodiscard]] std::string expand_trace_id(std::string_view pattern, std::size_t index);

// Returns the trace id of the job's profile run number `ordinal`, counted from 0.
[[nodiscard]] std::string trace_id_for(const ProfileOptions& options, std::size_t ordinal, std::size_t benchmark_index);

// Returns "<id>.json.gz", with the id made safe by plain_name().
[[nodiscard]] std::string trace_file_name(std::string_view trace_id);

// Makes text safe for a file name or a header. Returns its first 128 bytes, with `_` for all but letters, digits and
// inner `-` and `.`.
[[nodiscard]] std::string plain_name(std::string_view text);

}  // namespace kernelpad::tracing
