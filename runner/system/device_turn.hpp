#pragma once

#include "runner/system/device_lease.hpp"

namespace kernelpad {

using DeviceTurn = DeviceLease;

}  // namespace kernelpad
