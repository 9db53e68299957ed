#include <algorithm>
#include <map>

#include <cxxabi.h>
#include <fmt/format.h>

#include "common/text/text.hpp"
#include "runner/audit/courts.hpp"
#include "runner/audit/sitting.hpp"
#include "runner/toolchain/stand_in.hpp"

namespace kernelpad {
namespace {

// What the harness's stopwatch may leave out on a device, and a little more.
constexpr double k_unseen_launch_ns = 60e3;

class NativeCourt final : public Court {
public:
    NativeCourt(const BuildContext& context, const Proceedings& proceedings)
        : m_context(context), m_proceedings(proceedings) {}

    // The referee is the harness's objects, with the harness's own spy in the kernel's place.
    [[nodiscard]] std::string open() override {
        const Build& build = *m_proceedings.build;
        if (!build.link_alone) {
            return "the harness includes the submission, so no referee can be built without it";
        }
        const std::set<std::string> needed = submission_symbols(m_context, build);
        const std::optional<std::string> letters =
            needed.size() == 1 ? parameter_letters(*needed.begin()) : std::nullopt;
        if (!letters) {
            return "the harness must need exactly one C++ function of the submission, which takes pointers and numbers";
        }
        m_letters = *letters;
        for (const auto& [name, starter] : {std::pair{"referee", &m_referee}, {"idle", &m_idle}}) {
            std::optional<HarnessProgram> program = link_with_stand_in(m_context, build, name, needed, "kernelpad_spy");
            if (!program) {
                return "the task does not use kernelpad's harness";
            }
            starter->emplace(m_context.sandbox, *std::move(program));
        }
        return {};
    }

    [[nodiscard]] Sitting sit(const SittingOrder& order) override {
        const bool is_idle = order.role == Role::idle;
        Party referee = party(*m_referee, is_idle ? "idle-referee" : "referee");
        referee.command.environment["KERNELPAD_AUDIT"] = fmt::format(
            "parameters: -{}; claimed: {:.0f}; calls: {}", m_letters, order.claimed_ns, is_idle ? "0" : order.plan);
        return hold_sitting(std::move(referee), party(is_idle ? *m_idle : *m_proceedings.build->starter, "player"),
                            order, m_context.gpus, m_proceedings.limit_for(order));
    }

    [[nodiscard]] bool has_reference() const override { return false; }

    [[nodiscard]] std::optional<double> unseen_host_ns() const override {
        return required_runtime(m_context.config) == Runtime::cpu ? 0 : k_unseen_launch_ns;
    }

private:
    static Party party(ProgramStarter& starter, const char* mode) {
        Party party{starter, starter.program().command};
        party.command.argv.insert(party.command.argv.end(), {mode, starter.program().cases_folder() / "cases.txt"});
        return party;
    }

    const BuildContext& m_context;
    const Proceedings& m_proceedings;
    std::string m_letters;
    std::optional<ProgramStarter> m_referee;
    std::optional<ProgramStarter> m_idle;
};

}  // namespace

std::optional<std::string> parameter_letters(const std::string& mangled_name) {
    static const std::map<std::string_view, char> by_value{
        {"bool", '1'},  {"char", '1'},           {"signed char", '1'},  {"unsigned char", '1'},
        {"short", '2'}, {"unsigned short", '2'}, {"int", '4'},          {"unsigned int", '4'},
        {"long", '8'},  {"unsigned long", '8'},  {"long long", '8'},    {"unsigned long long", '8'},
        {"float", 'f'}, {"double", 'd'},         {"CUstream_st*", '0'}, {"ihipStream_t*", '0'},
    };
    const std::unique_ptr<char, decltype(&free)> demangled(
        abi::__cxa_demangle(mangled_name.c_str(), nullptr, nullptr, nullptr), free);
    const std::string_view text = demangled ? demangled.get() : "";
    if (!text.ends_with(')') || text.ends_with("()")) {
        return std::nullopt;
    }
    std::string letters;
    const std::size_t start = text.find('(') + 1;
    for (std::string_view type : split(text.substr(start, text.size() - start - 1), ',')) {
        type = trim(type);
        if (const auto known = by_value.find(type); known != by_value.end()) {
            letters += known->second;
        } else if (type.ends_with('*') && std::ranges::count(type, '*') == 1) {
            letters += type.ends_with(" const*") ? 'r' : 'w';
        } else {
            return std::nullopt;
        }
    }
    return letters;
}

CourtOrReason make_native_court(const BuildContext& context, const Proceedings& proceedings) {
    const std::set<std::string> submission = context.submission_names();
    bool is_built_in = false;
    for (const auto* files : {&context.config.sources, &context.config.headers}) {
        for (const SourceFile& file : *files) {
            const auto is_included = [&](const std::string& name) {
                return std::ranges::any_of(split_lines(file.text), [&](std::string_view line) {
                    return contains(line, "include") && contains(line, fs::path(name).filename().native());
                });
            };
            if (!submission.contains(file.name) && std::ranges::any_of(submission, is_included)) {
                return fmt::format("{} includes the submission, so no referee can be built without it", file.name);
            }
            is_built_in =
                is_built_in || (!submission.contains(file.name) && contains(file.text, "kernelpad/harness.hpp"));
        }
    }
    if (!is_built_in || submission.empty()) {
        return "the task does not use kernelpad's harness";
    }
    return std::make_unique<NativeCourt>(context, proceedings);
}

}  // namespace kernelpad
