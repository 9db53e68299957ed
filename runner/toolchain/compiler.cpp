#include "runner/toolchain/compiler.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

using Flags = std::vector<std::string>;

void add_flags(Flags& flags, const Flags& more) {
    flags.insert(flags.end(), more.begin(), more.end());
}

bool task_gives(const Config& config, std::initializer_list<std::string_view> options) {
    return std::ranges::any_of(config.compile_flags, [&](const std::string& flag) {
        return std::ranges::any_of(options, [&](std::string_view option) { return flag.starts_with(option); });
    });
}

Flags arch_flags(const Config& config, const std::string& arch) {
    if (config.lang == Lang::cpp || (!config.arch && task_gives(config, {"-arch", "-gencode", "--gpu-architecture",
                                                                         "--generate-code", "--offload-arch"}))) {
        return {};
    }
    return {config.lang == Lang::cu ? fmt::format("-gencode=arch=compute_{0},code=sm_{0}", arch)
                                    : "--offload-arch=" + arch};
}

// The task's flags come later and win, but nvcc warns of an option that is given twice.
Flags flags_of_both_steps(const Config& config, const std::string& arch) {
    Flags flags = arch_flags(config, arch);
    if (!task_gives(config, {"-std", "--std"})) {
        flags.emplace_back("-std=c++20");
    }
    if (!task_gives(config, {"-O", "--optimize"})) {
        flags.emplace_back("-O3");
    }
    if (config.lang == Lang::cu) {
        flags.emplace_back("-forward-unknown-to-host-compiler");
    }
    flags.emplace_back("-pthread");
    return flags;
}

}  // namespace

std::string compiler_name(Lang lang) {
    if (lang == Lang::py) {
        return "python3";
    }
    if (lang == Lang::cu) {
        return "nvcc";
    }
    return lang == Lang::hip ? "hipcc" : "g++";
}

std::string bare_arch(std::string_view arch) {
    return std::string(arch.starts_with("sm_") ? arch.substr(3) : arch);
}

std::string target_arch(const Config& config, const Gpus& gpus) {
    if (config.lang == Lang::cpp) {
        return {};
    }
    if (config.arch) {
        return bare_arch(*config.arch);
    }
    if (gpus.runtime == required_runtime(config) && !gpus.arch().empty()) {
        return gpus.arch();
    }
    return config.lang == Lang::cu ? "80" : "gfx90a";
}

std::string as_operand(const std::string& file) {
    return file.starts_with('-') || file.starts_with('@') ? "./" + file : file;
}

std::vector<std::string> compile_flags(const Config& config, const std::string& arch) {
    Flags flags = flags_of_both_steps(config, arch);
    flags.emplace_back("-DNDEBUG");
    if (config.lang == Lang::cu) {
        add_flags(flags, {"-Xcompiler=-Wno-psabi", "-Xcompiler=-fno-strict-aliasing", "--expt-extended-lambda",
                          "--expt-relaxed-constexpr", "-Xptxas=--verbose", "-Xptxas=--warn-on-spills"});
        // Lets Nsight Compute show source lines. It does not change the code.
        if (!task_gives(config, {"-G", "--device-debug"})) {
            flags.emplace_back("-lineinfo");
        }
    } else if (config.lang == Lang::hip) {
        add_flags(flags, {"-x", "hip", "-fno-strict-aliasing", "-Rpass-analysis=kernel-resource-usage"});
    }
    flags.push_back(fmt::format("-I{}", k_harness_include_folder));
    for (const std::string& folder : config.include_dirs) {
        flags.push_back("-I" + as_operand(folder));
    }
    for (const Define& define : config.defines) {
        flags.push_back("-D" + define.name + (define.value ? "=" + *define.value : ""));
    }
    add_flags(flags, config.compile_flags);
    return flags;
}

std::vector<std::string> link_flags(const Config& config, const std::string& arch) {
    Flags flags = flags_of_both_steps(config, arch);
    for (std::size_t i = 0; i < config.compile_flags.size(); ++i) {
        // -x would make the objects count as source.
        const std::string& flag = config.compile_flags[i];
        if (flag == "-x" || flag == "--x") {
            ++i;
        } else if (!flag.starts_with("-x") && !flag.starts_with("--x=")) {
            flags.push_back(flag);
        }
    }
    for (const std::string& library : config.libraries) {
        flags.push_back("-l" + library);
    }
    flags.emplace_back("-ldl");
    return flags;
}

bool refuses_arch(std::string_view compiler_stderr) {
    // The driver says so before it reads any source, so only the first line counts.
    const std::string_view line = first_line(compiler_stderr);
    return (line.starts_with("nvcc fatal") && contains(line, "Unsupported gpu architecture")) ||
           (line.starts_with("clang") && (contains(line, "invalid target ID") || contains(line, "device library for")));
}

Environment compiler_variables(Lang lang) {
    return lang == Lang::hip ? Environment{{"HIP_PLATFORM", "amd"}} : Environment();
}

std::vector<fs::path> folders_in_flags(const Config& config, std::string_view option) {
    std::vector<fs::path> folders;
    const Flags& flags = config.compile_flags;
    for (std::size_t i = 0; i < flags.size(); ++i) {
        if (flags[i].starts_with(option)) {
            folders.emplace_back(flags[i] == option && i + 1 < flags.size() ? flags[i + 1]
                                                                            : flags[i].substr(option.size()));
        }
    }
    std::erase_if(folders, [](const fs::path& folder) { return !folder.is_absolute(); });
    return folders;
}

}  // namespace kernelpad
