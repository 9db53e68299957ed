#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace kernelpad {

enum class ErrorKind {
    bad_input,    // The caller's fault; nothing was started.
    failed,       // The job could not be carried out: GitHub, the runner, a missing tool.
    unavailable,  // An outage or a rate limit outlasted the retries; a later attempt may succeed.
    cancelled,    // Someone else stopped the job.
    interrupted,  // The user stopped it.
    detached,     // The user stopped following a job, which goes on.
};

// A fault of ours or of our caller. A fault of the submission is a result, never an Error.
// The message names what failed; the hint, if any, says what to do next.
class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string& message, std::string hint = {});

    [[nodiscard]] ErrorKind kind() const noexcept { return m_kind; }
    [[nodiscard]] const std::string& hint() const noexcept { return m_hint; }
    // Tells whether someone stopped the job, which gives it the verdict `cancelled` and not `error`.
    [[nodiscard]] bool is_cancellation() const noexcept {
        return m_kind == ErrorKind::cancelled || m_kind == ErrorKind::interrupted;
    }

    // Returns a copy whose message begins with "<context>: ".
    [[nodiscard]] Error within(std::string_view context) const;

private:
    ErrorKind m_kind;
    std::string m_hint;
};

[[nodiscard]] Error bad_input(const std::string& message, std::string hint = {});
[[nodiscard]] Error failure(const std::string& message, std::string hint = {});

// The message is "cannot <action>: <what errno says>".
[[nodiscard]] Error os_failure(std::string_view action, ErrorKind kind = ErrorKind::failed);

}  // namespace kernelpad
