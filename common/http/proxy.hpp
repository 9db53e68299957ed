#pragma once

#include <optional>
#include <string>

#include "common/base/environment.hpp"
#include "common/http/url.hpp"

namespace kernelpad::http {

// Decides which https requests go through a proxy's CONNECT tunnel. Plain http never does.
struct Proxy {
    std::optional<Url> url;
    // This is the value of NO_PROXY: `*`, or a list of domains (with their subdomains), addresses and CIDR blocks, each
    // with an optional port.
    std::string exceptions;
    // The variable is set, but to nothing that can be used.
    bool is_unusable = false;

    // Throws bad input if the destination needs the proxy and the proxy is unusable. The error never quotes the URL,
    // which may hold a password.
    [[nodiscard]] bool serves(const Url& destination) const;
};

// Reads HTTPS_PROXY and NO_PROXY, in upper or lower case.
[[nodiscard]] Proxy proxy_from(const Environment& environment);

}  // namespace kernelpad::http
