#include "launcher/service/http/pages.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "common/base/crypto.hpp"
#include "common/base/embedded.hpp"
#include "common/text/text.hpp"
#include "launcher/traces/viewer.hpp"

namespace kernelpad {

// web.cmake defines this function.
std::span<const EmbeddedFile> service_page_files();

namespace service {
namespace {

// With no Trusted Types policy allowed, no string can become markup or script.
constexpr std::string_view k_page_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

struct Asset {
    std::string_view bytes;
    std::string etag;
};

const EmbeddedFile& file_named(std::span<const EmbeddedFile> files, std::string_view name) {
    return *std::ranges::find(files, name, &EmbeddedFile::name);
}

// Maps each path under /assets/ to its asset.
std::map<std::string_view, Asset> gather_assets() {
    constexpr std::string_view folder = "assets/";
    std::map<std::string_view, Asset> assets;
    const auto add = [&](std::string_view name, std::string_view bytes) {
        assets.emplace(name, Asset{bytes, fmt::format("\"{:.32}\"", sha256_hex(bytes))});
    };
    for (const EmbeddedFile& file : service_page_files()) {
        if (file.name.starts_with(folder)) {
            add(file.name.substr(folder.size()), file.bytes);
        }
    }
    add("perfetto.js", file_named(viewer_page_files(), "perfetto.js").bytes);
    return assets;
}

std::string_view asset_type(std::string_view name) {
    return name.ends_with(".js")    ? "text/javascript; charset=utf-8"
           : name.ends_with(".css") ? "text/css; charset=utf-8"
                                    : "image/svg+xml";
}

http::Reply asset_reply(const Call& call) {
    static const std::map<std::string_view, Asset> assets = gather_assets();
    const auto found = assets.find(call.path.at("name"));
    if (found == assets.end()) {
        throw http::Refusal(404, "there is no such asset");
    }
    const auto& [name, asset] = *found;

    http::Reply reply;
    if (contains(call.request.headers.text("If-None-Match"), asset.etag)) {
        reply.response.status = 304;
    } else {
        reply.response.body = asset.bytes;
        reply.response.headers.set("Content-Type", asset_type(name));
    }
    // Browsers ask each time, so that the modules of two releases never meet.
    reply.response.headers.set("Cache-Control", "no-cache");
    reply.response.headers.set("ETag", asset.etag);
    return reply;
}

// A page has no Cross-Origin-Opener-Policy, because that would cut its handshake with Perfetto.
http::Reply page_reply(std::string_view name, int status = 200) {
    http::Reply reply = http::text_reply(status, std::string(file_named(service_page_files(), name).bytes));
    reply.response.headers.set("Content-Type", "text/html; charset=utf-8");
    reply.response.headers.set("Content-Security-Policy", k_page_policy);
    return reply;
}

}  // namespace

void add_page_routes(Router& router) {
    router.add("GET", "/", [](Call&) -> Async<http::Reply> { co_return page_reply("operator.html"); });
    router.add("GET", "/assets/{name...}", [](Call& call) -> Async<http::Reply> { co_return asset_reply(call); });
}

http::Reply job_page() {
    return page_reply("job.html");
}

http::Reply deleted_page() {
    return page_reply("deleted.html", 404);
}

http::Reply missing_page() {
    return page_reply("missing.html", 404);
}

}  // namespace service
}  // namespace kernelpad
