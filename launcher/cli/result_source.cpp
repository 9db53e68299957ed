#include "launcher/cli/result_source.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include "common/http/url.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/cli/history.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/remote/page_link.hpp"

namespace kernelpad {
namespace {

Result result_in_zip(const fs::path& zip) {
    std::string text;
    try {
        Archive archive(file_source(zip));
        const Archive::Entry* member = archive.find(k_result_member);
        if (member == nullptr) {
            throw bad_input("the zip holds no result.json",
                            "give the artifact run-result; `kernelpad view` opens profile-data");
        }
        text = archive.read(*member, k_max_result_bytes);
    } catch (const Error& error) {
        throw bad_input(error.what(), error.hint()).within(zip.string());
    }
    return result_from_json(parse_json(text, zip.native(), ErrorKind::bad_input), zip.native(), ErrorKind::bad_input);
}

Result result_on_page(const std::string& data_url, const SettingFlags& settings, Console& console) {
    CommandLoop loop(console);
    http::Client client(network_options(load_settings(settings)));
    return loop.run(fetch_page_result(client, data_url));
}

}  // namespace

void add_source_flags(Flags& flags, RunFlags& target) {
    flags.flag("--local", target.local, "A run's id is that of a local run");
    add_github_flags(flags, target.settings);
}

fs::path local_path_of(const std::string& argument) {
    const auto url = boost::urls::parse_uri(argument);
    return url && url->scheme() == "file" ? url->path() : argument;
}

std::optional<Result> find_result(const RunFlags& source, bool wants_job_id, Console& console) {
    const std::string& name = source.run;
    std::error_code unreachable;
    // A file or folder wins, whatever its name looks like.
    if (!fs::exists(name, unreachable)) {
        if (name.starts_with('@')) {
            return History().result_of(name);
        }
        if (parse_run_address(name)) {
            return RunHandle(source, console).watch(wants_job_id);
        }
        if (const std::optional<PageLink> page = parse_page_link(name)) {
            return result_on_page(page->data_url, source.settings, console);
        }
        if (http::parse_url(name)) {
            throw bad_input(fmt::format("'{}' is the link neither to a run nor to a service's job", name));
        }
    }
    const fs::path path = local_path_of(name);
    const bool is_zip =
        fs::is_regular_file(path, unreachable) && access(path.c_str(), R_OK) == 0 && looks_like_zip(*file_source(path));
    return is_zip ? std::optional(result_in_zip(path)) : std::nullopt;
}

}  // namespace kernelpad
