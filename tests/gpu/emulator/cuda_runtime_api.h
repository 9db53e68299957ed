#pragma once

#define API(name) cuda##name
#include "runtime_api.hpp"

enum { cudaDevAttrL2CacheSize };
