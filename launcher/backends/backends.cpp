#include "launcher/backends/backends.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "launcher/backends/github/github_address.hpp"
#include "launcher/backends/github/github_backend.hpp"
#include "launcher/backends/local/local_address.hpp"
#include "launcher/backends/local/local_backend.hpp"

namespace kernelpad {
namespace {

struct BackendType {
    std::string_view name;
    OpenBackend (*open)(const BackendSetup&);
    std::optional<RunAddress> (*parse_address)(std::string_view);
};

// A bare id fits every backend, and is taken for a run of the first.
constexpr std::array k_backends{
    BackendType{k_github_backend, open_github_backend, parse_github_address},
    BackendType{k_local_backend, open_local_backend, parse_local_address},
};

}  // namespace

std::unique_ptr<Backend> open_backend(std::string_view name, const BackendSetup& setup) {
    const auto* type = std::ranges::find(k_backends, name, &BackendType::name);
    if (type == k_backends.end()) {
        throw bad_input(fmt::format("there is no backend called '{}'", name));
    }
    return type->open(setup).backend;
}

Backends open_backends(const BackendSetup& setup) {
    Backends backends;
    for (const BackendType& type : k_backends) {
        backends.emplace(type.name, type.open(setup));
    }
    return backends;
}

std::optional<RunAddress> parse_run_address(std::string_view text, std::string_view backend) {
    for (const BackendType& type : k_backends) {
        if (std::optional<RunAddress> address = type.parse_address(text);
            address && (backend.empty() || backend == type.name)) {
            return address;
        }
    }
    return std::nullopt;
}

}  // namespace kernelpad
