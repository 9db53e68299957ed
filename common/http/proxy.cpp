#include "common/http/proxy.hpp"

#include <algorithm>

#include "common/base/error.hpp"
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
    return url && destination.is_secure && std::ranges::none_of(split(list, ','), matches);
}

Proxy proxy_from(const Environment& environment) {
    const std::string text = either_case(environment, "HTTPS_PROXY");
    if (text.empty()) {
        return {};
    }
    const std::optional<Url> url = parse_url(contains(text, "://") ? text : "http://" + text);
    if (!url || url->is_secure) {
        throw bad_input("HTTPS_PROXY is not the http URL of a proxy", "write it as http://[USER:PASSWORD@]HOST:PORT");
    }
    return {.url = url, .exceptions = either_case(environment, "NO_PROXY")};
}

}  // namespace kernelpad::http
