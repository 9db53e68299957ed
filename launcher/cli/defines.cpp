#include "launcher/cli/defines.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "common/job/variants.hpp"
#include "common/text/ascii.hpp"
#include "common/text/spelling.hpp"

namespace kernelpad {
namespace {

// Compilers, runtimes and libraries read names that begin like these, so a job need not mention them.
constexpr std::array k_foreign_prefixes{
    "_",       "NDEBUG", "BOOST_",    "CCCL_",  "CUB",      "CUDA",     "CUDNN_",  "CUTE_",      "CUTLASS_", "EIGEN_",
    "GOMP_",   "HIP",    "HSA_",      "JAX_",   "KMP_",     "MAX_JOBS", "MKL_",    "KERNELPAD_", "NCCL_",    "NUMBA_",
    "NVIDIA_", "OMP_",   "OPENBLAS_", "PYTHON", "PYTORCH_", "ROCM_",    "THRUST_", "TORCH",      "TRITON_",  "XLA_"};

using Words = std::set<std::string_view>;

void add_identifiers(std::string_view text, Words& words) {
    const auto is_in_name = [](char byte) { return is_alphanumeric({&byte, 1}, "_"); };
    for (const auto* begin = text.begin(); begin != text.end();) {
        const auto* end = std::find_if_not(begin, text.end(), is_in_name);
        words.emplace(begin, end);
        begin = std::find_if(end, text.end(), is_in_name);
    }
}

// A variant's files and values are strings somewhere in its changes. The names of its values are keys, and so are left
// out.
void add_identifiers_in_values(const json::value& value, Words& words) {
    if (const json::string* text = value.if_string()) {
        add_identifiers(*text, words);
    } else if (const json::object* object = value.if_object()) {
        for (const json::key_value_pair& member : *object) {
            add_identifiers_in_values(member.value(), words);
        }
    }
}

Words identifiers_in(const Config& config) {
    Words words;
    for (const auto* files : {&config.sources, &config.headers}) {
        for (const SourceFile& file : *files) {
            add_identifiers(file.text, words);
        }
    }
    for (const Define& define : config.defines) {
        if (define.value) {
            add_identifiers(*define.value, words);
        }
    }
    for (const Variant& variant : config.variants) {
        for (const json::key_value_pair& change : variant.changes) {
            add_identifiers_in_values(change.value(), words);
        }
    }
    return words;
}

}  // namespace

std::vector<Define> given_defines(const PreparedJob& job, const Config& config) {
    std::vector<Define> given = config.defines;
    for (const Define& own : job.task_defines) {
        std::erase_if(given, [&](const Define& one) { return one.name == own.name && one.value == own.value; });
    }
    return given;
}

std::vector<std::string> warnings_of_unused_defines(const PreparedJob& job) {
    const Config& config = job.config;
    // A batch's candidates have tasks of their own, so few of them may use a name.
    if (config.batch) {
        return {};
    }
    // All variants of a sweep get the same names, and the last of a gate is the working tree.
    const std::vector<Define> given =
        given_defines(job, config.variants.empty() ? config : config_of(config, config.variants.back()));
    const Words words = given.empty() ? Words() : identifiers_in(config);
    std::vector<std::string> warnings;
    for (const Define& define : given) {
        const auto begins_name = [&](const char* prefix) { return define.name.starts_with(prefix); };
        if (!words.contains(define.name) && std::ranges::none_of(k_foreign_prefixes, begins_name)) {
            const std::vector<std::string_view> known(words.begin(), words.end());
            warnings.push_back(
                fmt::format("-D {0}: no source of the job uses {0}; {1}", define.name,
                            did_you_mean(define.name, known, "unless a library reads it, it has no effect")));
        }
    }
    return warnings;
}

}  // namespace kernelpad
