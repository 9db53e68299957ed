#include "launcher/service/store/tokens.hpp"

#include <algorithm>

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "launcher/service/store/data_folder.hpp"

namespace kernelpad::service {

Tokens::Tokens(Store& store, std::string_view operators_secret) : m_store(store) {
    const Token operators{.hash = sha256_hex(operators_secret), .role = Role::admin};
    m_by_hash.emplace(operators.hash, operators);
}

Async<> Tokens::load() {
    const std::vector<Token> tokens = co_await m_store.list_tokens();
    for (const Token& token : tokens) {
        m_by_hash.emplace(token.hash, token);
    }
    const std::vector<std::string> revoked = co_await m_store.list_revoked_hashes();
    m_revoked_hashes.insert(revoked.begin(), revoked.end());
}

// The timing of this look-up can reveal a hash at most, and a hash does not lead to its secret.
const Token* Tokens::find(std::string_view secret) const {
    const auto found = m_by_hash.find(sha256_hex(secret));
    return found != m_by_hash.end() ? &found->second : nullptr;
}

bool Tokens::was_revoked(std::string_view secret) const {
    return m_revoked_hashes.contains(sha256_hex(secret));
}

std::vector<Token> Tokens::list() const {
    std::vector<Token> tokens;
    for (const auto& [hash, token] : m_by_hash) {
        if (!token.id.empty()) {
            tokens.push_back(token);
        }
    }
    std::ranges::sort(tokens, {}, &Token::created_at);
    return tokens;
}

Async<Tokens::Issued> Tokens::issue(std::string user, Role role) {
    Issued issued{.secret = new_token()};
    issued.token = {.id = hex_encode(random_bytes(8)),
                    .hash = sha256_hex(issued.secret),
                    .user = std::move(user),
                    .role = role,
                    .created_at = std::chrono::floor<std::chrono::microseconds>(wall_now())};
    co_await m_store.add_token(issued.token);
    m_by_hash.emplace(issued.token.hash, issued.token);
    co_return issued;
}

Async<bool> Tokens::revoke(std::string id) {
    const bool was_stored = co_await m_store.remove_token(id);
    const auto entry = std::ranges::find(m_by_hash, id, [](const auto& each) { return each.second.id; });
    if (was_stored && entry != m_by_hash.end()) {
        m_revoked_hashes.insert(entry->first);
        m_by_hash.erase(entry);
    }
    co_return was_stored;
}

}  // namespace kernelpad::service
