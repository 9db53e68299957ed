#pragma once

#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/http/http.hpp"
#include "common/json/json.hpp"

namespace kernelpad::github {

class ApiError : public Error {
public:
    enum class Cause {
        refused,      // GitHub said no and did nothing. Asking again changes nothing.
        unavailable,  // It did nothing, for now: an outage or a rate limit outlasted our tries.
        in_doubt,     // A request that must not be repeated got no usable answer. It may have been carried out.
    };

    // `status` is 0 if there was no answer. Bad credentials count as an outage: the job is good for the next ones.
    ApiError(Cause cause, int status, const std::string& message, std::string hint = {})
        : Error(cause == Cause::refused && status != 401 ? ErrorKind::failed : ErrorKind::unavailable, message,
                std::move(hint)),
          m_cause(cause),
          m_status(status) {}

    [[nodiscard]] Cause cause() const { return m_cause; }
    [[nodiscard]] int status() const { return m_status; }

private:
    Cause m_cause;
    int m_status;
};

[[nodiscard]] inline bool has_cause(const Error& error, ApiError::Cause cause) {
    const auto* api_error = dynamic_cast<const ApiError*>(&error);
    return api_error != nullptr && api_error->cause() == cause;
}

// What a request is for, in the words of its errors.
struct Purpose {
    // Follows "cannot": "cancel run 7".
    std::string action;
    // What a fine-grained token or an App needs for it.
    std::string_view permission = "Actions: read";
};

// The `message` of an error's body, with its `errors`. "" if the body is anything else.
[[nodiscard]] std::string message_of(const http::Response& response);

// "GitHub answered 404: Not Found"
[[nodiscard]] std::string describe_answer(const http::Response& response);

// For an answer that is no success: GitHub's own message, and the cure as the hint.
[[nodiscard]] ApiError refusal(const http::Response& response, const Purpose& purpose);

// Of a success. Throws the refusal() for anything else.
[[nodiscard]] json::value json_body(const http::Response& response, const Purpose& purpose);

// The cure for a dispatch that was refused with this message; "" if the message is new to us.
[[nodiscard]] std::string_view dispatch_cure(std::string_view message);

}  // namespace kernelpad::github
