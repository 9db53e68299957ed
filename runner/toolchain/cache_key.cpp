#include "runner/toolchain/cache_key.hpp"

#include <fmt/format.h>

#include "runner/system/host.hpp"

namespace kernelpad {

CacheKey::CacheKey(const Tool& compiler, const Sandbox& sandbox, const ConfinedCommand& command) {
    add(compiler.program.native());
    add(compiler.version_text);
    // The CPU decides what -march=native means.
    add(cpu_name());
    for (const auto& [name, value] : sandbox.environment()) {
        if (!name.ends_with("_VISIBLE_DEVICES")) {
            add(name);
            add(value);
        }
    }
    const View view = sandbox.view_for(command);
    add(name_of(sandbox.isolation()));
    add(Sandbox::path_within(view));
    for (const fs::path& path : shown_paths(view, {})) {
        if (!is_within(path, sandbox.job_folder())) {
            add(path.native());
        }
    }
}

void CacheKey::add(std::string_view part) {
    m_hash.update(fmt::format("{}:", part.size()));
    m_hash.update(part);
}

}  // namespace kernelpad
