#include <memory>

#include <fmt/format.h>

#include "common/http/url.hpp"
#include "common/text/utf8.hpp"
#include "common/zip/archive.hpp"
#include "launcher/artifacts/artifact_contents.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/cli/history.hpp"
#include "launcher/cli/result_source.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/remote/service_client.hpp"
#include "launcher/traces/viewer.hpp"

namespace kernelpad::verbs {
namespace {

struct ViewOptions {
    // `target.run` holds the TRACE argument, even if that names a file.
    RunFlags target;
    std::optional<std::string> profile;
    std::int64_t port = 0;
    bool no_browser = false;
    bool upload = false;
    std::optional<std::string> server;
};

fs::path unpack_trace(const std::string& member, const fs::path& folder,
                      const std::function<void(const ByteSink&)>& stream) {
    fs::path path = folder / fs::path(member).filename();
    AtomicFile file(path);
    stream([&](std::string_view bytes) { file.write(bytes); });
    file.commit();
    return path;
}

fs::path trace_from_zip(const fs::path& zip, const ViewOptions& options, const fs::path& folder) {
    ArtifactContents contents(Archive(file_source(zip), {.unpacked_bytes = 4 * k_gib}));
    const std::string member = pick_trace(contents.names(), options.profile);
    return unpack_trace(member, folder, [&](const ByteSink& sink) { contents.stream(member, sink); });
}

fs::path trace_from_run(const ViewOptions& options, const fs::path& folder, Console& console) {
    RunHandle run(options.target, console);
    const std::string artifact(k_profile_artifact);
    const std::string member = pick_trace(run.list_files(artifact), options.profile);
    return unpack_trace(member, folder, [&](const ByteSink& sink) { run.stream_file(artifact, member, sink); });
}

// What has to be unpacked goes into `folder`.
ViewedTrace find_trace(const ViewOptions& options, const fs::path& folder, Console& console) {
    const std::string& argument = options.target.run;
    const fs::path path = local_path_of(argument);
    std::error_code unreachable;
    const bool is_file = fs::is_regular_file(path, unreachable);
    if (!is_file && !parse_run_address(argument) && !names_history_entry(argument)) {
        throw bad_input(fmt::format("{} is neither a file nor a run", argument),
                        "give a trace, a profile zip, a run's id or URL, or an entry like @7");
    }
    try {
        const fs::path file = !is_file                             ? trace_from_run(options, folder, console)
                              : looks_like_zip(*file_source(path)) ? trace_from_zip(path, options, folder)
                                                                   : path;
        std::vector<std::string> warnings;
        ViewedTrace trace = mend_trace(inspect_trace(file), folder, warnings);
        console.warn(warnings);
        return trace;
    } catch (const Error& error) {
        throw error.within(is_file ? path.string() : "run " + argument);
    }
}

ExitCode share_trace(const ViewOptions& options, Console& console) {
    if (options.port != 0 || options.target.settings.perfetto_ui) {
        throw bad_input("--port and --perfetto-ui do not go with --upload", "the service has its own settings");
    }
    const std::optional<std::string> server = options.server ? options.server : get_env("KERNELPAD_SERVER");
    if (!server) {
        throw bad_input("--upload needs a service", "pass --server URL, or set KERNELPAD_SERVER");
    }
    EventLoop loop;
    ServiceClient service(*server, load_settings(options.target.settings),
                          [&console](std::string_view text) { console.status(text); });
    const TempDir folder;
    const ViewedTrace trace = find_trace(options, folder.path(), console);
    console.status("uploading the trace");
    const UploadedTrace stored = loop.run(service.upload_trace(trace.path, trace.id));

    if (console.wants_json()) {
        console.print_json({{"url", stored.url},
                            {"perfetto_url", stored.perfetto_url},
                            {"expires_at", stored.expires_at},
                            {"trace_id", json_or_null(trace.id)}});
    } else {
        console.print(printable(fmt::format("trace: {}\nPerfetto: {}\n", stored.url, stored.perfetto_url)));
    }
    console.note("Anyone with these links can read the trace until " + stored.expires_at);
    if (!options.no_browser && http::parse_url(stored.perfetto_url) && open_in_browser(stored.perfetto_url)) {
        console.note("Opening it in your browser.");
    }
    return ExitCode::passed;
}

ExitCode view_trace(const ViewOptions& options, Console& console) {
    if (options.server) {
        throw bad_input("--server goes with --upload");
    }
    if (options.port < 0 || options.port > UINT16_MAX) {
        throw bad_input("--port must be from 0 to 65535");
    }
    const Settings settings = load_settings(options.target.settings);
    if (!settings.perfetto_ui.starts_with("https://") && !settings.perfetto_ui.starts_with("http://")) {
        throw bad_input(fmt::format("the Perfetto UI's address '{}' is no http or https URL", settings.perfetto_ui));
    }
    const TempDir folder;
    const ViewedTrace trace = find_trace(options, folder.path(), console);
    const Viewer viewer(trace, settings.perfetto_ui);

    EventLoop loop;
    StopSignal stop;
    loop.on_interrupt([&stop] { stop.request(); });
    http::Server server(
        loop.executor(), "127.0.0.1", options.port,
        [&viewer](http::Request request, http::RequestBody&) { return viewer.handle(std::move(request)); });
    const std::string url = fmt::format("http://127.0.0.1:{}{}", server.port(), viewer.page_path());
    if (console.wants_json()) {
        console.print_json({{"url", url}, {"trace_id", json_or_null(trace.id)}});
    } else {
        console.print(url + "\n");
    }
    const bool is_opened = !options.no_browser && open_in_browser(url);
    console.note(is_opened ? "Opening it in your browser. Press Ctrl-C when Perfetto has the trace."
                           : "Open that address in a browser. Press Ctrl-C when Perfetto has the trace.");
    loop.run(run_until(server.serve(), k_never, &stop));
    return ExitCode::passed;
}

}  // namespace

Action view(Flags& flags) {
    const auto options = std::make_shared<ViewOptions>();
    flags.argument("TRACE", options->target.run, "A trace, a profile zip (path or file:// URL), or a run's id or URL");
    flags.option("--profile", "KEY", options->profile, "Which profile run of several, such as profile.1");
    flags.option("--perfetto-ui", "URL", options->target.settings.perfetto_ui, "Where the Perfetto UI is served");
    flags.option("--port", "PORT", options->port, "The loopback port to serve on (default: any free one)");
    flags.flag("--no-browser", options->no_browser, "Only print the address");
    flags.flag("--upload", options->upload, "Keep the trace on a service and print links to share");
    flags.option("--server", "URL", options->server, "The service for --upload (KERNELPAD_SERVER)");
    add_source_flags(flags, options->target);
    flags.examples({"kernelpad view trace.json.gz", "kernelpad view 1234567890 --profile profile.1",
                    "kernelpad view trace.json.gz --upload --server https://kernels.example.org"});
    return [options](Console& console) { return (options->upload ? share_trace : view_trace)(*options, console); };
}

}  // namespace kernelpad::verbs
