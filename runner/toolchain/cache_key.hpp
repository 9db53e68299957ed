#pragma once

#include <string>
#include <string_view>

#include "common/base/crypto.hpp"
#include "common/base/environment.hpp"
#include "runner/toolchain/tools.hpp"

namespace kernelpad {

// The hash of all that goes into a compiler's product.
class CacheKey {
public:
    // Begins with what every product depends on: the compiler, the CPU and the sandbox's variables.
    CacheKey(const Tool& compiler, const Environment& variables);

    void add(std::string_view part);
    [[nodiscard]] std::string hex() const { return m_hash.hex(); }

private:
    Sha256 m_hash;
};

}  // namespace kernelpad
