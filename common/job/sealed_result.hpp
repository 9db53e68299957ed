#pragma once

#include <string>
#include <string_view>

#include "common/job/config.hpp"
#include "common/job/result.hpp"

// A submission can spell the secret seed in any time, status or length of its result, and an artifact may be public.
// So the launcher makes a key pair for each private job, and the runner seals the result to the public half.
// Both halves are in base64.
namespace kernelpad {

// The private half of a new pair. Empty for a job that is not private.
[[nodiscard]] std::string new_result_key(Mode mode);
// For the config's result_key. Empty for an empty key.
[[nodiscard]] std::string public_result_key(std::string_view private_key);

// The verdict, and the whole result in `sealed`, whose length depends on the config alone.
[[nodiscard]] Result seal_result(const Result& result, const Config& config);

// Throws if the result was changed or is another job's. `what` names it in errors.
[[nodiscard]] Result open_result(const Result& sealed, std::string_view private_key, std::string_view what);

}  // namespace kernelpad
