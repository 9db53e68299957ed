#pragma once

#include <map>
#include <string>
#include <vector>

#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// The tokens that open the API. They are all in memory, so that a wrong one costs the database nothing.
class Tokens {
public:
    struct Issued {
        Token token;
        // Nothing keeps it.
        std::string secret;
    };

    Tokens(Store& store, std::string_view operators_secret);

    // Once, first.
    Async<> load();

    // Null if there is none, or no longer.
    [[nodiscard]] const Token* find(std::string_view secret) const;
    [[nodiscard]] bool is_valid(const std::string& hash) const { return m_by_hash.contains(hash); }
    // Those that were issued, oldest first.
    [[nodiscard]] std::vector<Token> list() const;

    Async<Issued> issue(std::string user, Role role);
    // Returns false if there is no such token. If the store fails, this throws, and the token stays valid and listed.
    Async<bool> revoke(std::string id);

private:
    Store& m_store;
    std::map<std::string, Token> m_by_hash;
};

}  // namespace kernelpad::service
