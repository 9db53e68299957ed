#pragma once

#include "runner/sandbox/seccomp_notifier.hpp"
