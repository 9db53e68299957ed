#include "launcher/backends/local/local_address.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "common/text/text.hpp"

namespace kernelpad {

std::optional<RunAddress> parse_local_address(std::string_view text) {
    std::optional<RunId> id = parse_number<RunId>(text);
    std::optional<fs::path> runs_folder;
    if (const auto url = boost::urls::parse_uri(text); url && url->scheme_id() == boost::urls::scheme::file) {
        const fs::path path = url->path();
        const fs::path folder = path.extension() == ".zip" || !path.has_filename() ? path.parent_path() : path;
        id = parse_number<RunId>(folder.filename().native());
        runs_folder = folder.parent_path();
    }
    if (!id) {
        return std::nullopt;
    }
    return RunAddress{k_local_backend, *id, [runs_folder](const SettingFlags& /*flags*/, BackendSetup& setup) {
                          setup.runs_folder = runs_folder;
                      }};
}

}  // namespace kernelpad
