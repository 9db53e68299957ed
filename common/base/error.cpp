#include "common/base/error.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <fmt/core.h>

namespace kernelpad {

Error::Error(ErrorKind kind, const std::string& message, std::string hint)
    : std::runtime_error(message), m_kind(kind), m_hint(std::move(hint)) {}

Error Error::within(std::string_view context) const {
    return {m_kind, fmt::format("{}: {}", context, what()), m_hint};
}

Error bad_input(const std::string& message, std::string hint) {
    return {ErrorKind::bad_input, message, std::move(hint)};
}

Error failure(const std::string& message, std::string hint) {
    return {ErrorKind::failed, message, std::move(hint)};
}

Error os_failure(std::string_view action, ErrorKind kind) {
    const std::string cause = std::generic_category().message(errno);
    return {kind, fmt::format("cannot {}: {}", action, cause)};
}

}  // namespace kernelpad
