#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kernelpad::http {

// An http or https URL, taken apart.
struct Url {
    bool is_secure = false;
    // This is "user:password", with percent escapes decoded.
    std::string userinfo;
    // The host is in lower case, and an IPv6 address has no brackets.
    std::string host;
    std::uint16_t port = 0;
    // The path and query are kept exactly as written, since a signature may cover them.
    std::string target;

    // Returns "host:port".
    [[nodiscard]] std::string authority() const;
    // Returns the same, but without the scheme's default port.
    [[nodiscard]] std::string host_header() const;
    // Returns the scheme and the host, such as "https://host".
    [[nodiscard]] std::string origin() const;
    [[nodiscard]] bool is_loopback() const;
};

[[nodiscard]] std::optional<Url> parse_url(std::string_view text);

// Returns the URL that a Location header leads to from `base`.
[[nodiscard]] std::string resolve_location(const Url& base, std::string_view location);

// Returns the 4 or 16 bytes of an IP address, or nothing for a name.
[[nodiscard]] std::optional<std::string> address_bytes(const std::string& host);

}  // namespace kernelpad::http
