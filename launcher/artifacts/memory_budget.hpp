#pragma once

#include "common/async/memory_budget.hpp"
