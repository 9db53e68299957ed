#include "launcher/backends/backends.hpp"

#include "launcher/backends/github/github_backend.hpp"
#include "launcher/backends/local/local_backend.hpp"

namespace kernelpad {
namespace {

const std::map<std::string_view, OpenBackend (*)(const BackendSetup&)> k_backends{
    {k_github_backend, open_github_backend},
    {k_local_backend, open_local_backend},
};

}  // namespace

std::unique_ptr<Backend> open_backend(std::string_view name, const BackendSetup& setup) {
    return k_backends.at(name)(setup).backend;
}

Backends open_backends(const BackendSetup& setup) {
    Backends backends;
    for (const auto& [name, open] : k_backends) {
        backends.emplace(name, open(setup));
    }
    return backends;
}

}  // namespace kernelpad
