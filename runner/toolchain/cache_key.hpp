#pragma once

#include <string>
#include <string_view>

#include "common/base/crypto.hpp"
#include "runner/sandbox/sandbox.hpp"
#include "runner/toolchain/tools.hpp"

namespace kernelpad {

// The hash of all that goes into a compiler's product, except the files that it looks up.
class CacheKey {
public:
    // Begins with what every product depends on: the compiler, the CPU, and what the sandbox gives to the command.
    CacheKey(const Tool& compiler, const Sandbox& sandbox, const ConfinedCommand& command);

    void add(std::string_view part);
    [[nodiscard]] std::string hex() const { return m_hash.hex(); }

private:
    Sha256 m_hash;
};

}  // namespace kernelpad
