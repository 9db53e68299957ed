#include "common/base/user_name.hpp"

#include <vector>

#include <pwd.h>
#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/base/limits.hpp"

namespace kernelpad {

std::string current_user_name() {
    // Not getlogin(), which fails without a controlling terminal: under systemd, cron and CI.
    const uid_t id = geteuid();
    std::vector<char> buffer(64 * k_kib);
    passwd entry{};
    passwd* found = nullptr;
    if (getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found) == 0 && found != nullptr) {
        return found->pw_name;
    }
    return get_env("USER").value_or(get_env("LOGNAME").value_or(std::to_string(id)));
}

}  // namespace kernelpad
