#include "github/token_pool.hpp"

#include <algorithm>
#include <tuple>

#include "common/text/text.hpp"

namespace kernelpad::github {
namespace {

// Anything shorter is no real token, and blanking it would garble ordinary words.
constexpr std::size_t k_shortest_token = 8;

std::string without_signatures(std::string_view text) {
    std::string clean;
    for (std::size_t mark = text.find('?'); mark != std::string_view::npos; mark = text.find('?')) {
        const std::size_t end = std::min(text.find_first_of(" \t\r\n\"'", mark), text.size());
        const std::string query = to_lower(text.substr(mark, end - mark));
        const bool is_signed = contains(query, "sig=") || contains(query, "signature=") || contains(query, "token=");
        clean.append(text.substr(0, is_signed ? mark : end)).append(is_signed ? "?***" : "");
        text.remove_prefix(end);
    }
    return clean.append(text);
}

}  // namespace

TokenPool::TokenPool(const std::vector<std::string>& values) : m_tokens(std::max<std::size_t>(values.size(), 1)) {
    for (std::size_t i = 0; i < values.size(); ++i) {
        m_tokens[i].value = values[i];
    }
}

const TokenPool::Token& TokenPool::pick() {
    const SteadyTime now = steady_now();
    const auto rank = [now](const Token& token) {
        return std::tuple(token.is_refused, std::max(token.spent_until, now));
    };
    for (std::size_t i = 0; i < m_tokens.size(); ++i) {
        if (rank(m_tokens[i]) < rank(m_tokens[m_current])) {
            m_current = i;
        }
    }
    return m_tokens[m_current];
}

void TokenPool::mark_spent(std::string_view value, SteadyTime until) {
    if (const auto token = std::ranges::find(m_tokens, value, &Token::value); token != m_tokens.end()) {
        token->spent_until = until;
    }
}

bool TokenPool::fall_back_from(std::string_view value) {
    const auto token = std::ranges::find(m_tokens, value, &Token::value);
    const auto is_other_usable = [value](const Token& other) { return other.value != value && !other.is_refused; };
    if (token == m_tokens.end() || std::ranges::none_of(m_tokens, is_other_usable)) {
        return false;
    }
    token->is_refused = true;
    return true;
}

std::string TokenPool::redact(std::string text) const {
    for (const Token& token : m_tokens) {
        if (token.value.size() >= k_shortest_token) {
            text = replace_all(text, token.value, "***");
        }
    }
    return without_signatures(text);
}

}  // namespace kernelpad::github
