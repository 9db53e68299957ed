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
        unavailable,  // GitHub did nothing, because an outage or a rate limit outlasted all tries.
        in_doubt,     // A request that must not be repeated got no usable answer. It may have been carried out.
    };

    // `status` is 0 if there was no answer. Bad credentials count as an outage, since the job can run once they are
    // renewed.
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

// A 403 or 404 for something that every job needs is no fault of the job, and passes once the token or the repository
// is put right. This returns such an error as an outage, and any other error as it is.
[[nodiscard]] Error outage_if_denied(const Error& error);

// Describes a request for its error messages.
struct Purpose {
    // The action follows the word "cannot", as in "cancel run 7".
    std::string action;
    // A fine-grained token or an App needs this permission for the request.
    std::string_view permission = "Actions: read";
};

// Returns the `message` of an error's body with its `errors`, or "" if the body is anything else.
[[nodiscard]] std::string message_of(const http::Response& response);

// Returns a text such as "GitHub answered 404: Not Found".
[[nodiscard]] std::string describe_answer(const http::Response& response);

// Makes the error for an answer that is no success, with GitHub's own message and a hint.
[[nodiscard]] ApiError refusal(const http::Response& response, const Purpose& purpose);

// Parses the body of a success. Throws refusal() for any other answer.
[[nodiscard]] json::value json_body(const http::Response& response, const Purpose& purpose);

// Returns the hint for a dispatch that was refused with this message, or "" if the message is unknown.
[[nodiscard]] std::string_view dispatch_hint(std::string_view message);

// Tells whether a dispatch was refused because of the workflow or the ref, so that any other job would be refused too.
[[nodiscard]] bool is_about_workflow(std::string_view message);

}  // namespace kernelpad::github
