#include "launcher/traces/viewer.hpp"

#include <algorithm>

#include <fcntl.h>

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/base/process.hpp"
#include "common/json/json.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

http::Reply typed_reply(std::string_view type, std::string_view body) {
    http::Reply reply{.response = {.body = std::string(body)}};
    reply.response.headers.set("Content-Type", type);
    return reply;
}

std::string_view page_file(std::string_view name) {
    return std::ranges::find(viewer_page_files(), name, &EmbeddedFile::name)->bytes;
}

}  // namespace

Viewer::Viewer(ViewedTrace trace, const std::string& perfetto_ui)
    : m_trace(std::move(trace)), m_page_path("/" + hex_encode(random_bytes(16)) + "/") {
    json::object about{
        {"ui", perfetto_ui}, {"title", m_trace.id.value_or(m_trace.file_name)}, {"file_name", m_trace.file_name}};
    if (m_trace.focus) {
        about["focus_ns"] = {m_trace.focus->start_ns, m_trace.focus->end_ns};
    }
    m_about = write_json(about);
}

Async<http::Reply> Viewer::handle(http::Request request) const {
    const std::string path = request.url.substr(0, request.url.find('?'));
    http::Reply reply = request.method != "GET" ? http::text_reply(405, "Only GET is served.\n")
                        : path.starts_with(m_page_path)
                            ? resource(path.substr(m_page_path.size()))
                            : http::text_reply(404, "Use the address that kernelpad view printed.\n");
    // Cross-Origin-Opener-Policy is not set, because it would block the page's messages to Perfetto.
    http::Headers& headers = reply.response.headers;
    headers.set("Content-Security-Policy", "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'");
    headers.set("X-Content-Type-Options", "nosniff");
    headers.set("Referrer-Policy", "no-referrer");
    headers.set("Cache-Control", "no-store");
    co_return reply;
}

http::Reply Viewer::resource(std::string_view name) const {
    if (name.empty()) {
        return typed_reply("text/html; charset=utf-8", page_file("index.html"));
    }
    if (name == "page.js" || name == "perfetto.js") {
        return typed_reply("text/javascript; charset=utf-8", page_file(name));
    }
    if (name == "about.json") {
        return typed_reply("application/json", m_about);
    }
    if (name == "trace") {
        http::Reply reply = typed_reply("application/octet-stream", {});
        reply.file = Descriptor(open(m_trace.path.c_str(), O_RDONLY | O_CLOEXEC));
        if (reply.file) {
            return reply;
        }
    }
    return http::text_reply(404, "There is no such file.\n");
}

bool open_in_browser(const std::string& url) {
    const std::string choices = get_env("BROWSER").value_or("xdg-open");
    for (const std::string_view choice : split(choices, ':')) {
        if (const std::optional<fs::path> browser = find_program(choice)) {
            // The browser is started through a shell that exits at once, so that the browser outlives us.
            Child shell({.argv = {"/bin/sh", "-c", R"("$0" "$1" &)", *browser, url}});
            return shell.wait() == 0;
        }
    }
    return false;
}

}  // namespace kernelpad
