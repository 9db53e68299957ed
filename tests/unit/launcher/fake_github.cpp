#include "tests/unit/launcher/fake_github.hpp"

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "github/paging.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_repository_url = "https://api.github.test/repos/acme/kernels";
constexpr std::string_view k_storage_url = "https://storage.test";

// The route, and the id or the page number in the URL.
std::pair<std::string, std::uint64_t> route_of(std::string_view url) {
    const auto number = [](std::string_view text) { return parse_number<std::uint64_t>(text).value_or(0); };
    if (url.starts_with(k_storage_url)) {
        return {"storage", number(split(split(url, '?').front(), '/').back())};
    }
    if (url == k_repository_url) {
        return {"repository", 0};
    }
    // "", "actions", "runs", the id, what of it
    const std::vector<std::string_view> path = split(split(url, '?').front().substr(k_repository_url.size()), '/');
    if (path.size() == 3) {
        return {std::string(path[2]), number(split(url, '=').back())};
    }
    if (path.size() == 4 && path[2] == "workflows") {
        return {"workflow", 0};
    }
    static const std::map<std::string_view, std::string_view> names{
        {"dispatches", "dispatch"}, {"artifacts", "run_artifacts"}, {"zip", "artifact_link"}};
    const std::string_view last = path.size() == 4 ? "run" : path[4];
    return {std::string(names.contains(last) ? names.at(last) : last), number(path[3])};
}

http::Response json_answer(int status, const json::object& body) {
    return {.status = status, .body = write_json(body)};
}

json::object run_json(const FakeRun& run) {
    constexpr std::array statuses{"queued", "in_progress", "completed"};
    return {{"id", run.id},
            {"display_title", "Job " + run.key},
            {"status", statuses.at(static_cast<std::size_t>(run.state()))},
            {"conclusion", run.state() == RunState::completed ? run.outcome() : ""},
            {"html_url", fmt::format("https://github.test/acme/kernels/actions/runs/{}", run.id)},
            {"created_at", format_time(wall_now() - (steady_now() - run.created))}};
}

}  // namespace

Fault faults::answer(int status, const std::string& message) {
    return [=](const auto& /*proceed*/) { return json_answer(status, {{"message", message}}); };
}

Fault faults::answer_after_acting(int status) {
    return [=](const auto& proceed) {
        proceed();
        return http::Response{.status = status};
    };
}

Fault faults::secondary_limit(std::optional<int> seconds, int status) {
    return [=](const auto& /*proceed*/) {
        http::Response response = json_answer(status, {{"message", "You have exceeded a secondary rate limit."}});
        if (seconds) {
            response.headers.set("Retry-After", std::to_string(*seconds));
        }
        return response;
    };
}

Fault faults::damage() {
    return [](const auto& proceed) {
        http::Response response = proceed();
        response.body.at(response.body.size() / 2) ^= 1;
        return response;
    };
}

github::ClientOptions FakeGitHub::client_options() {
    return {.api_url = "https://api.github.test",
            .repo = "acme/kernels",
            .credentials = {.tokens = {"ghp_0123456789"}},
            .transport = std::bind_front(&FakeGitHub::serve, this),
            .writes_per_minute = 0,
            .on_notice = [this](std::string_view text) { notices.emplace_back(text); }};
}

void FakeGitHub::inject(const std::string& route, Fault fault, int times) {
    m_faults.push_back({route, std::move(fault), times});
}

std::vector<FakeGitHub::Call> FakeGitHub::calls_to(std::string_view route) const {
    std::vector<Call> found;
    std::ranges::copy_if(calls, std::back_inserter(found), [route](const Call& call) { return call.route == route; });
    return found;
}

std::size_t FakeGitHub::counted() const {
    return std::ranges::count_if(calls, [](const Call& call) { return call.status != 304 && call.route != "storage"; });
}

bool FakeGitHub::has_noticed(std::string_view part) const {
    return std::ranges::any_of(notices, [part](const std::string& notice) { return contains(notice, part); });
}

// A request takes time both ways, so that a crash can fall before or after its effect.
Async<http::Response> FakeGitHub::serve(http::Request request, http::BodyRouter router) {
    const std::pair<std::string, std::uint64_t> target = route_of(request.url);
    const std::string& route = target.first;
    most_at_once[route] = std::max(most_at_once[route], ++m_at_once[route]);
    co_await sleep_for(latency);

    const auto injected = std::ranges::find_if(m_faults, [&route](const Injected& each) {
        return each.times > 0 && (each.route == route || (each.route == "*" && route != "storage"));
    });
    Fault fault = [](const auto& proceed) { return proceed(); };
    const bool is_spared =
        spares_resends && route == "dispatch" && std::ranges::count(calls, request.body, &Call::body) > 0;
    if (injected != m_faults.end() && !is_spared) {
        --injected->times;
        fault = injected->fault;
    }
    http::Response response = fault([&] { return carry_out(route, target.second, request); });
    if (request.method == "GET" && response.status == 200 && route != "storage") {
        response.headers.set("ETag", std::to_string(std::hash<std::string>()(response.body)));
        response.status = response.headers.text("ETag") == request.headers.text("If-None-Match") ? 304 : 200;
    }
    calls.push_back({route, steady_now(), response.status, request.body});

    --m_at_once[route];
    co_await sleep_for(latency);
    if (response.status == 0) {
        throw http::NetworkError(http::NetworkError::Request::may_have_arrived, "the connection broke");
    }
    if (const http::BodySink sink = router ? router(response) : http::BodySink()) {
        sink(std::exchange(response.body, {}));
    }
    co_return response;
}

http::Response FakeGitHub::carry_out(const std::string& route, std::uint64_t number, const http::Request& request) {
    if (route == "dispatch") {
        return dispatch(parse_json(request.body, "the dispatch"));
    }
    if (route == "repository") {
        return json_answer(200, {{"full_name", "acme/kernels"}, {"html_url", "https://github.test/acme/kernels"}});
    }
    if (route == "workflow") {
        return json_answer(200, {{"name", "Job"}, {"state", "active"}});
    }
    if (route == "runs" || route == "artifacts") {
        const json::array items = list(route);
        const std::size_t end = std::min(items.size(), number * github::k_page_size);
        const json::array page(items.begin() + std::min(end, (number - 1) * github::k_page_size), items.begin() + end);
        http::Response response = json_answer(200, {{route == "runs" ? "workflow_runs" : "artifacts", page}});
        response.headers.set("Link", end < items.size() ? R"(rel="next")" : "");
        return response;
    }
    if (route == "artifact_link") {
        http::Response response{.status = 302};
        response.headers.set("Location", fmt::format("{}/{}?sig=secret", k_storage_url, number));
        return response;
    }
    if (route == "storage") {
        return {.body = m_runs.at(number / 2).zip()};
    }
    FakeRun& run = m_runs.at(number);
    if (run.age() < run.unknown) {
        return json_answer(404, {{"message", "Not Found"}});
    }
    if (route.ends_with("cancel")) {
        return {.status = run.cancel(route == "cancel" ? CancelKind::graceful : CancelKind::forced) ? 202 : 409};
    }
    if (route == "run_artifacts") {
        return json_answer(
            200, {{"artifacts", json_array(run.artifacts(), [](const Artifact& one) { return to_json(one); })}});
    }
    return json_answer(200, route == "run" ? run_json(run) : json::object());
}

http::Response FakeGitHub::dispatch(const json::value& body) {
    const bool asks_for_details = body.as_object().contains("return_run_details");
    if (asks_for_details && run_details == RunDetails::refused) {
        return json_answer(422, {{"message", "Invalid request."}});
    }
    const FakeRun& run = m_runs.add(std::string(body.at("inputs").at("run_id").as_string()));
    return asks_for_details && run_details == RunDetails::given
               ? json_answer(200, {{"workflow_run_id", run.id}, {"html_url", run_json(run)["html_url"]}})
               : http::Response{.status = 204};
}

json::array FakeGitHub::list(std::string_view route) const {
    std::multimap<WallTime, json::object> by_age;
    for (const FakeRun& run : m_runs.all) {
        if (route == "artifacts") {
            for (const Artifact& artifact : run.artifacts()) {
                by_age.emplace(*artifact.created_at, to_json(artifact))->second["workflow_run"] = {{"id", run.id}};
            }
        } else if (run.age() >= run.unlisted) {
            by_age.emplace(WallTime(), run_json(run));
        }
    }
    json::array items;
    for (auto& entry : by_age) {
        items.emplace_back(std::move(entry.second));
    }
    if (!lists_oldest_first) {
        std::reverse(items.begin(), items.end());
    }
    return items;
}

}  // namespace kernelpad
