#pragma once

#include <span>
#include <string>

#include "common/base/embedded.hpp"
#include "common/http/server.hpp"
#include "launcher/traces/viewed_trace.hpp"

namespace kernelpad {

// Serves the page that hands one trace to the Perfetto UI. Everything lies under a random path, so that neither another
// user of the machine nor another site in the browser can fetch the trace.
class Viewer {
public:
    Viewer(ViewedTrace trace, const std::string& perfetto_ui);

    // Returns "/<secret>/".
    [[nodiscard]] const std::string& page_path() const { return m_page_path; }

    [[nodiscard]] Async<http::Reply> handle(http::Request request) const;

private:
    [[nodiscard]] http::Reply resource(std::string_view name) const;

    ViewedTrace m_trace;
    std::string m_about;
    std::string m_page_path;
};

// Starts $BROWSER, or else xdg-open. Returns false if there is neither.
bool open_in_browser(const std::string& url);

// Defined by view.cmake.
[[nodiscard]] std::span<const EmbeddedFile> viewer_page_files();

}  // namespace kernelpad
