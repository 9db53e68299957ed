#pragma once

#include "launcher/backends/backends.hpp"
