#pragma once

#include <array>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/enum_names.hpp"

namespace kernelpad::service {

enum class Role { submit, admin };

// Whose job or trace it is.
struct Owner {
    // Empty if nobody was named.
    std::string user;
    // It came with that user's own `submit` token, and not from an admin who named them.
    bool is_submitter = false;
};

// All that is kept of an API token. KERNELPAD_API_TOKEN has no id and no user.
struct Token {
    std::string id;
    // SHA-256 in hex. The secret is random and long, so a slow hash would add nothing.
    std::string hash;
    std::string user;
    Role role = Role::submit;
    WallTime created_at;

    [[nodiscard]] bool is_admin() const { return role == Role::admin; }
    // Only an admin may act for someone else.
    [[nodiscard]] Owner owner_for(const std::string& named_user) const {
        return {.user = is_admin() && !named_user.empty() ? named_user : user, .is_submitter = !is_admin()};
    }
};

}  // namespace kernelpad::service

template <>
struct kernelpad::EnumNames<kernelpad::service::Role> {
    static constexpr std::string_view noun = "role";
    static constexpr std::array names{"submit", "admin"};
};
