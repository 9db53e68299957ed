#pragma once

#define API(name) hip##name
#include "../runtime_api.hpp"

enum { hipDeviceAttributeL2CacheSize };
