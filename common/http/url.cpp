#include "common/http/url.hpp"

#include <algorithm>

#include <arpa/inet.h>
#include <boost/url/decode_view.hpp>
#include <boost/url/pct_string_view.hpp>
#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad::http {
namespace {

std::uint16_t default_port(bool is_secure) {
    return is_secure ? 443 : 80;
}

std::string bracketed(const std::string& host) {
    return contains(host, ":") ? "[" + host + "]" : host;
}

// This does not use Boost.URL, which in 1.81 wraps large ports around and refuses a name that begins like an address.
bool read_authority(std::string_view text, Url& url) {
    if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
        const auto userinfo = boost::urls::make_pct_string_view(text.substr(0, at));
        if (!userinfo) {
            return false;
        }
        url.userinfo = userinfo->decode();
        text.remove_prefix(at + 1);
    }
    url.port = default_port(url.is_secure);
    if (const std::size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
        url.port = parse_number<std::uint16_t>(text.substr(colon + 1)).value_or(0);
        text = text.substr(0, colon);
    }
    const bool is_bracketed = text.starts_with('[') && text.ends_with(']');
    url.host = to_lower(is_bracketed ? text.substr(1, text.size() - 2) : text);
    const bool is_name = url.host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string::npos;
    return url.port != 0 && !url.host.empty() && (is_bracketed ? address_bytes(url.host).has_value() : is_name);
}

}  // namespace

std::string Url::authority() const {
    return fmt::format("{}:{}", bracketed(host), port);
}

std::string Url::host_header() const {
    return port == default_port(is_secure) ? bracketed(host) : authority();
}

std::string Url::origin() const {
    return (is_secure ? "https://" : "http://") + host_header();
}

bool Url::is_loopback() const {
    const std::optional<std::string> address = address_bytes(host);
    return host == "localhost" || address == address_bytes("::1") ||
           (address && address->size() == 4 && address->front() == 127);
}

std::optional<Url> parse_url(std::string_view text) {
    const std::size_t scheme_end = text.find("://");
    const std::string scheme = to_lower(text.substr(0, scheme_end));
    const bool is_clean = std::ranges::all_of(text, [](unsigned char byte) { return byte > ' ' && byte != 0x7f; });
    if (scheme_end == std::string_view::npos || (scheme != "http" && scheme != "https") || !is_clean) {
        return std::nullopt;
    }
    text = text.substr(0, text.find('#')).substr(scheme_end + 3);
    const std::size_t authority_end = std::min(text.find_first_of("/?"), text.size());
    const std::string_view target = text.substr(authority_end);
    Url url{.is_secure = scheme == "https", .target = fmt::format("{}{}", target.starts_with('/') ? "" : "/", target)};
    return read_authority(text.substr(0, authority_end), url) ? std::optional(url) : std::nullopt;
}

std::string resolve_location(const Url& base, std::string_view location) {
    if (location.starts_with("//")) {
        return fmt::format("{}:{}", base.is_secure ? "https" : "http", location);
    }
    if (location.starts_with('/')) {
        return base.origin().append(location);
    }
    if (location.find(':') < location.find_first_of("/?")) {
        return std::string(location);
    }
    const std::string path = base.target.substr(0, base.target.find('?'));
    return fmt::format("{}{}{}", base.origin(), path.substr(0, path.rfind('/') + 1), location);
}

std::optional<std::string> address_bytes(const std::string& host) {
    const bool is_v6 = contains(host, ":");
    std::string bytes(is_v6 ? 16 : 4, '\0');
    return inet_pton(is_v6 ? AF_INET6 : AF_INET, host.c_str(), bytes.data()) == 1 ? std::optional(bytes) : std::nullopt;
}

}  // namespace kernelpad::http
