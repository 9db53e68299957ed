#pragma once

#include <string>
#include <string_view>

#include "common/job/config.hpp"
#include "common/job/result.hpp"

// A submission can spell the secret seed in any time, status or length of its result, and an artifact may be public.
// So the launcher makes a key pair for each private job, and the runner seals the result to the public half.
// Both halves are in base64.
namespace kernelpad {

// Makes a pair and gives its private half, or "" for a job that is not private.
[[nodiscard]] std::string new_result_key(Mode mode);
// Gives the public half, which goes into the config's result_key. An empty key gives "".
[[nodiscard]] std::string public_result_key(std::string_view private_key);

// Gives a result that shows only the verdict, and holds the whole result in `sealed`. That is padded, so that its
// length depends on the config alone.
[[nodiscard]] Result seal_result(const Result& result, const Config& config);

// Throws if the result was changed or is another job's. `what` names it in errors.
[[nodiscard]] Result open_result(const Result& sealed, std::string_view private_key, std::string_view what);

}  // namespace kernelpad
