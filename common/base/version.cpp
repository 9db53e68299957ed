#include "common/base/version.hpp"

namespace kernelpad {

std::string_view version() {
    return KERNELPAD_VERSION;
}

}  // namespace kernelpad
