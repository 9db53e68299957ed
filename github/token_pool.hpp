#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/async/async.hpp"

namespace kernelpad::github {

// Chooses the token to send. It keeps to one for as long as that works, since an ETag is valid only with its own token.
class TokenPool {
public:
    struct Token {
        // "" stands for no token at all.
        std::string value;
        // This is when the token's hourly limit will be reset.
        SteadyTime spent_until;
        bool is_refused = false;
    };

    explicit TokenPool(const std::vector<std::string>& values);

    // Returns the token that can be used soonest.
    [[nodiscard]] const Token& pick();
    void mark_spent(std::string_view value, SteadyTime until);
    // Rules the token out, or returns false if it is the last. One stray 401 must not end all later requests.
    bool fall_back_from(std::string_view value);
    // A renewed App token draws on the same budget as the old one.
    void renew(std::string value) { m_tokens.front().value = std::move(value); }

    // Blanks these tokens, and the query of any signed URL.
    [[nodiscard]] std::string redact(std::string text) const;

private:
    std::vector<Token> m_tokens;
    std::size_t m_current = 0;
};

}  // namespace kernelpad::github
