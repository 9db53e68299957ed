#include <algorithm>
#include <map>

#include <cxxabi.h>

#include "common/text/text.hpp"
#include "runner/audit/backend.hpp"
#include "runner/toolchain/stand_in.hpp"

namespace kernelpad {
namespace {

// The referee is the harness's own objects, with the harness's spy in the kernel's place.
class NativeBackend final : public AuditBackend {
public:
    NativeBackend(const BuildContext& context, std::string folder_name)
        : m_context(context), m_folder_name(std::move(folder_name)) {}

    std::variant<AuditPrograms, std::string> programs(const Build& build, std::span<const Case> /*cases*/) override {
        if (std::string obstacle = m_referee ? "" : link_referee(build); !obstacle.empty()) {
            return obstacle;
        }
        AuditProgram referee = native_program_in_role(*m_referee, "referee");
        referee.command.environment["KERNELPAD_PARAMETERS"] = m_letters;
        return AuditPrograms{std::move(referee), native_program_in_role(*build.starter, "player")};
    }

private:
    // Returns why it cannot, or "".
    std::string link_referee(const Build& build) {
        if (!build.link_alone) {
            return "the harness includes the submission, or this machine cannot tell whether it does, so no referee "
                   "can be built";
        }
        const std::set<std::string> needed = submission_symbols(m_context, build);
        std::optional<HarnessProgram> program =
            link_with_stand_in(m_context, build, m_folder_name, needed, "kernelpad_spy");
        if (!program) {
            return "the task does not use kernelpad's harness";
        }
        const std::optional<std::string> letters =
            needed.size() == 1 ? parameter_letters(*needed.begin()) : std::nullopt;
        if (!letters) {
            return "the harness must need exactly one C++ function of the submission, which takes pointers and numbers";
        }
        m_letters = *letters;
        m_referee.emplace(m_context.sandbox, *std::move(program));
        return {};
    }

    const BuildContext& m_context;
    std::string m_folder_name;
    std::string m_letters;
    std::optional<ProgramStarter> m_referee;
};

}  // namespace

AuditProgram native_program_in_role(ProgramStarter& starter, const char* role) {
    ConfinedCommand command = starter.program().command;
    command.argv.insert(command.argv.end(), {role, starter.program().cases_folder() / "cases.txt"});
    return {starter, std::move(command)};
}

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

std::unique_ptr<AuditBackend> make_native_backend(const BuildContext& context, const std::string& folder_name) {
    return std::make_unique<NativeBackend>(context, folder_name);
}

}  // namespace kernelpad
