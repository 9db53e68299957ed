#pragma once

#include <array>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/enum_names.hpp"

namespace kernelpad::service {

enum class Role { submit, admin };

// The user whom a job or a trace belongs to.
struct Owner {
    // The name is empty if nobody was named.
    std::string user;
    // This is true if the user sent it with their own `submit` token, and false if an admin named them.
    bool is_submitter = false;
};

// All that is kept of an API token. KERNELPAD_API_TOKEN has no id and no user.
struct Token {
    std::string id;
    // The hash is SHA-256, in hex. The secret is random and long, so a slow hash would add nothing.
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
