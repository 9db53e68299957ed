#pragma once

#include <string>
#include <utility>

#include "common/base/error.hpp"

namespace kernelpad::http {

// No whole answer came, and another try may do better. The message names the host, never the path or query.
class NetworkError : public Error {
public:
    enum class Request { not_sent, may_have_arrived };

    NetworkError(Request request, const std::string& message, std::string hint = {})
        : Error(ErrorKind::failed, message, std::move(hint)), m_request(request) {}

    [[nodiscard]] bool may_have_arrived() const { return m_request == Request::may_have_arrived; }

private:
    Request m_request;
};

}  // namespace kernelpad::http
