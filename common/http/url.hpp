#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kernelpad::http {

// An http or https URL, taken apart.
struct Url {
    bool is_secure = false;
    // "user:password", decoded.
    std::string userinfo;
    // In lower case; an IPv6 address has no brackets.
    std::string host;
    std::uint16_t port = 0;
    // The path and query, exactly as written: a signature may cover them.
    std::string target;

    // "host:port"
    [[nodiscard]] std::string authority() const;
    // Without the scheme's default port.
    [[nodiscard]] std::string host_header() const;
    // "https://host"
    [[nodiscard]] std::string origin() const;
    [[nodiscard]] bool is_loopback() const;
};

[[nodiscard]] std::optional<Url> parse_url(std::string_view text);

// Where a Location header leads from `base`.
[[nodiscard]] std::string resolve_location(const Url& base, std::string_view location);

// The 4 or 16 bytes of an IP address, or nothing for a name.
[[nodiscard]] std::optional<std::string> address_bytes(const std::string& host);

}  // namespace kernelpad::http
