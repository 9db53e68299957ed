#pragma once

#include "common/base/error.hpp"

namespace kernelpad {

// An Error that says why a request was refused. The service's router maps the reason to an HTTP status.
class Declined : public Error {
public:
    enum class Reason { not_allowed, too_large, conflict, too_many, busy, stopping, no_room, missing, gone, refused };

    Declined(Reason reason, const Error& error) : Error(error), m_reason(reason) {}
    Declined(Reason reason, const std::string& message, std::string hint = {})
        : Declined(reason, failure(message, std::move(hint))) {}

    [[nodiscard]] Reason reason() const { return m_reason; }

private:
    Reason m_reason;
};

// Tells whether trying again later may help.
[[nodiscard]] inline bool is_outage(const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    return ours != nullptr && ours->kind() == ErrorKind::unavailable;
}

}  // namespace kernelpad
