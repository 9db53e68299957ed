#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// The tokens that open the API. They are all in memory, so that a wrong one costs the database nothing.
class Tokens {
public:
    struct Issued {
        Token token;
        // The secret is shown once, and never stored.
        std::string secret;
    };

    Tokens(Store& store, std::string_view operators_secret);

    // Call this once, before anything else.
    Async<> load();

    // Returns null if no valid token has that secret.
    [[nodiscard]] const Token* find(std::string_view secret) const;
    [[nodiscard]] bool is_valid(const std::string& hash) const { return m_by_hash.contains(hash); }
    [[nodiscard]] bool was_revoked(std::string_view secret) const;
    // Lists the issued tokens, oldest first. KERNELPAD_API_TOKEN is not among them.
    [[nodiscard]] std::vector<Token> list() const;

    Async<Issued> issue(std::string user, Role role);
    // Returns false if there is no such token. If the store fails, this throws, and the token stays valid and listed.
    Async<bool> revoke(std::string id);

private:
    Store& m_store;
    std::map<std::string, Token> m_by_hash;
    std::set<std::string> m_revoked_hashes;
};

}  // namespace kernelpad::service
