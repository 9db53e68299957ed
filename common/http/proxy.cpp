#include "common/http/proxy.hpp"

#include <algorithm>

#include <boost/url/decode_view.hpp>
#include <boost/url/pct_string_view.hpp>

#include "common/base/error.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"

namespace kernelpad::http {
namespace {

std::string either_case(const Environment& environment, const std::string& name) {
    for (const std::string& spelling : {name, to_lower(name)}) {
        if (const auto found = environment.find(spelling); found != environment.end() && !found->second.empty()) {
            return std::string(trim(found->second));
        }
    }
    return {};
}

bool is_in_block(const std::string& host, const std::string& network, std::string_view prefix_text) {
    const std::optional<std::string> address = address_bytes(host);
    const std::optional<std::string> base = address_bytes(network);
    const std::optional<std::size_t> prefix = parse_number<std::size_t>(prefix_text);
    if (!address || !base || !prefix || address->size() != base->size() || *prefix > 8 * base->size()) {
        return false;
    }
    for (std::size_t bit = 0; bit < *prefix; ++bit) {
        if ((((*address)[bit / 8] ^ (*base)[bit / 8]) & (0x80 >> (bit % 8))) != 0) {
            return false;
        }
    }
    return true;
}

bool exception_matches(std::string_view entry, const Url& url) {
    if (entry == "*" || entry == url.host || entry == url.authority()) {
        return true;
    }
    if (const std::size_t slash = entry.find('/'); slash != std::string_view::npos) {
        return is_in_block(url.host, std::string(entry.substr(0, slash)), entry.substr(slash + 1));
    }
    entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
    const auto is_under = [entry](const std::string& name) { return ("." + name).ends_with("." + std::string(entry)); };
    return !entry.empty() && !address_bytes(url.host) && (is_under(url.host) || is_under(url.authority()));
}

}  // namespace

bool Proxy::serves(const Url& destination) const {
    const std::string list = to_lower(replace_all(exceptions, " ", ","));
    const auto matches = [&](std::string_view entry) { return exception_matches(entry, destination); };
    const bool is_wanted = destination.is_secure && std::ranges::none_of(split(list, ','), matches);
    if (is_wanted && is_unusable) {
        throw bad_input("HTTPS_PROXY is not the http URL of a proxy; https and socks proxies are not supported",
                        "write it as http://[USER:PASSWORD@]HOST:PORT, or list the host in NO_PROXY");
    }
    return is_wanted && url;
}

Proxy proxy_from(const Environment& environment) {
    const std::string text = either_case(environment, "HTTPS_PROXY");
    if (text.empty()) {
        return {};
    }
    // People type passwords as they are, so all up to the last @ is taken for one before the rest is read as a URL.
    const std::size_t scheme_end = text.find("://");
    const bool has_scheme = scheme_end != std::string::npos && is_alphanumeric(text.substr(0, scheme_end), "+");
    const std::string rest = has_scheme ? text.substr(scheme_end + 3) : text;
    const std::size_t at = rest.rfind('@');
    Proxy proxy{.url = parse_url((has_scheme ? text.substr(0, scheme_end) : "http") + "://" + rest.substr(at + 1)),
                .exceptions = either_case(environment, "NO_PROXY")};
    if (!proxy.url || proxy.url->is_secure) {
        proxy.url.reset();
        proxy.is_unusable = true;
    } else if (at != std::string::npos) {
        const auto encoded = boost::urls::make_pct_string_view(std::string_view(rest).substr(0, at));
        proxy.url->userinfo = encoded ? encoded->decode() : rest.substr(0, at);
    }
    return proxy;
}

}  // namespace kernelpad::http
