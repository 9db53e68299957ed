#include "launcher/cli/completion.hpp"

#include <memory>

#include "launcher/cli/verbs.hpp"

namespace kernelpad {

Action verbs::completion(Flags& flags) {
    const auto shell = std::make_shared<std::string>();
    flags.argument("SHELL", *shell, "One of " + enum_choices<Shell>());
    flags.examples({"source <(kernelpad completion bash)", "source <(kernelpad completion zsh)",
                    "kernelpad completion fish | source"});
    return [shell](Console& console) {
        const std::string_view script = completion_script(parse_enum<Shell>(*shell));
        if (console.wants_json()) {
            console.print_json(json::object{{"script", script}});
        } else {
            console.print(script);
        }
        return ExitCode::passed;
    };
}

}  // namespace kernelpad
