#include "runner/toolchain/cache_key.hpp"

#include <fmt/format.h>

#include "runner/system/host.hpp"

namespace kernelpad {

CacheKey::CacheKey(const Tool& compiler, const Environment& variables) {
    add(compiler.program.native());
    add(compiler.version_text);
    // For -march=native.
    add(cpu_name());
    for (const auto& [name, value] : variables) {
        if (!name.ends_with("_VISIBLE_DEVICES")) {
            add(name);
            add(value);
        }
    }
}

void CacheKey::add(std::string_view part) {
    m_hash.update(fmt::format("{}:", part.size()));
    m_hash.update(part);
}

}  // namespace kernelpad
