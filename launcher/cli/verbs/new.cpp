#include <fmt/format.h>

#include "common/text/text.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/task/new_task.hpp"

namespace kernelpad {
namespace {

struct NewFlags {
    std::string folder;
    std::optional<std::string> lang;
};

ExitCode run_new(const NewFlags& flags, Console& console) {
    if (!flags.lang) {
        throw bad_input("--lang is missing", "use one of: " + enum_choices<Lang>());
    }
    const std::vector<std::string> files = write_new_task(flags.folder, parse_enum<Lang>(*flags.lang));
    if (console.wants_json()) {
        console.print_json(json::object{{"dir", flags.folder}, {"files", json_array(files)}});
    } else {
        for (const std::string& file : files) {
            console.print((fs::path(flags.folder) / file).string() + '\n');
        }
    }
    const std::vector<std::string> next{"kernelpad", "run", flags.folder, "--local"};
    console.note("Try it: " + shell_join(next));
    return ExitCode::passed;
}

}  // namespace

Action verbs::new_task(Flags& flags) {
    const auto target = std::make_shared<NewFlags>();
    flags.argument("DIR", target->folder, "The task's folder; no file in it is replaced");
    flags.option("--lang", "LANG", target->lang, "One of " + enum_choices<Lang>());
    flags.examples({"kernelpad new my-task --lang cu"});
    return [target](Console& console) { return run_new(*target, console); };
}

}  // namespace kernelpad
