#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/async/async.hpp"

namespace kernelpad::github {

// Which token to send. It keeps to one for as long as that works, since an ETag is good only with its own token.
class TokenPool {
public:
    struct Token {
        // "" stands for no token at all.
        std::string value;
        // When its hourly budget will be refilled.
        SteadyTime spent_until;
        bool is_refused = false;
    };

    explicit TokenPool(const std::vector<std::string>& values);

    // The one that can be used soonest.
    [[nodiscard]] const Token& pick();
    void mark_spent(std::string_view value, SteadyTime until);
    // False if no other is left. The last one is never ruled out: one stray 401 must not end all later requests.
    bool fall_back_from(std::string_view value);
    // A renewed App token draws on the same budget as the old one.
    void renew(std::string value) { m_tokens.front().value = std::move(value); }

    // Without these tokens, and without the query of any signed URL.
    [[nodiscard]] std::string redact(std::string text) const;

private:
    std::vector<Token> m_tokens;
    std::size_t m_current = 0;
};

}  // namespace kernelpad::github
