#pragma once

#include "launcher/backends/github/github_backend.hpp"
#include "tests/unit/launcher/fake_runs.hpp"

namespace kernelpad {

// Takes the place of an answer. `proceed` carries the request out and gives the honest one.
using Fault = std::function<http::Response(const std::function<http::Response()>& proceed)>;

// Status 0 stands for a connection that breaks.
namespace faults {
[[nodiscard]] Fault answer(int status, const std::string& message = "Server Error");
[[nodiscard]] Fault answer_after_acting(int status);
[[nodiscard]] Fault secondary_limit(std::optional<int> seconds, int status = 403);
[[nodiscard]] Fault damage();
}  // namespace faults

// GitHub's API and storage as a transport. tests/support/standin is the one that is checked against GitHub's schema.
class FakeGitHub {
public:
    struct Call {
        std::string route;
        SteadyTime at;
        int status = 0;
        std::string body;
    };
    enum class RunDetails { given, ignored, refused };
    static constexpr int always = INT32_MAX;

    explicit FakeGitHub(FakeRuns& runs) : m_runs(runs) {}

    RunDetails run_details = RunDetails::given;
    // A request takes this long to arrive, and so does its answer.
    Millis latency{25};
    bool lists_oldest_first = false;
    // A dispatch that has been sent before meets no fault.
    bool spares_resends = false;
    std::vector<Call> calls;
    std::vector<std::string> notices;
    std::map<std::string, int> most_at_once;

    // Unpaced.
    [[nodiscard]] github::ClientOptions client_options();
    // The routes are repository, workflow, dispatch, runs, run, run_artifacts, artifacts, artifact_link, storage, jobs,
    // cancel and force-cancel. "*" is any but the storage. The first fault that is not used up applies.
    void inject(const std::string& route, Fault fault, int times = 1);
    void clear_faults() { m_faults.clear(); }

    [[nodiscard]] std::vector<Call> calls_to(std::string_view route) const;
    // Against the hourly limit.
    [[nodiscard]] std::size_t counted() const;
    [[nodiscard]] bool has_noticed(std::string_view part) const;

private:
    struct Injected {
        std::string route;
        Fault fault;
        int times;
    };

    Async<http::Response> serve(http::Request request, http::BodyRouter router);
    http::Response carry_out(const std::string& route, std::uint64_t number, const http::Request& request);
    http::Response dispatch(const json::value& body);
    [[nodiscard]] json::array list(std::string_view route) const;

    FakeRuns& m_runs;
    std::vector<Injected> m_faults;
    std::map<std::string, int> m_at_once;
};

}  // namespace kernelpad
