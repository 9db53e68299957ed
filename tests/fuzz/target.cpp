#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "tests/fuzz/properties.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string broken = kernelpad::KERNELPAD_PROPERTY({reinterpret_cast<const char*>(data), size});
    if (!broken.empty()) {
        std::cerr << broken << '\n';
        std::abort();
    }
    return 0;
}
