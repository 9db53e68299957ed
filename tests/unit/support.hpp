#pragma once

#include <string>

#include <doctest/doctest.h>

#include "common/base/error.hpp"

namespace kernelpad {

template <typename Action>
std::string message_thrown_by(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

}  // namespace kernelpad

// The expression must throw an Error whose message holds `part`.
#define CHECK_ERROR(expression, part)                                                                      \
    CHECK(doctest::String(kernelpad::message_thrown_by([&] { static_cast<void>(expression); }).c_str()) == \
          doctest::Contains(part))
