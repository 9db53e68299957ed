#include "runner/toolchain/compiler.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

using Flags = std::vector<std::string>;

void add_flags(Flags& flags, const Flags& more) {
    flags.insert(flags.end(), more.begin(), more.end());
}

// Whether the flag hands the next word to another tool, as `-Xptxas` and `--linker-options` do.
bool passes_on(std::string_view flag) {
    return (flag.starts_with("-X") || flag.ends_with("-options") || flag == "-mllvm") && !contains(flag, "=");
}

// Whether the task's flags hold one of the options. `-std=c++17` counts as `-std` and `-O2` as `-O`, but `-stdlib` and
// words that are meant for another tool do not count.
bool task_gives(const Config& config, std::initializer_list<std::string_view> options) {
    std::string_view previous;
    return std::ranges::any_of(config.compile_flags, [&](std::string_view flag) {
        if (passes_on(std::exchange(previous, flag))) {
            return false;
        }
        return std::ranges::any_of(options, [&](std::string_view option) {
            return flag.substr(0, flag.find('=')) == option ||
                   (option == "-O" && flag.starts_with(option) && !flag.starts_with("-Ofc"));
        });
    });
}

std::string with_backslash_before(std::string_view special, std::string_view text) {
    std::string escaped;
    for (const char character : text) {
        escaped.append(special.find(character) == std::string_view::npos ? "" : "\\").push_back(character);
    }
    return escaped;
}

// nvcc reads an option's value as a list, with commas between items and backslashes as escapes. It then puts each item
// between double quotes on a shell's command line, and escapes only the quotes.
std::string escape_for_nvcc(std::string_view value) {
    return with_backslash_before(R"(\,")", with_backslash_before(R"(\$`)", value));
}

// hipcc escapes values itself, but takes any argument that ends like an archive's name for an archive.
std::string escape_for_hipcc(std::string_view value) {
    return std::string(value) + (value.ends_with(".a") || value.ends_with(".lo") ? " " : "");
}

// Everything that differs between the compilers.
struct Dialect {
    std::string default_arch;
    // A format string that takes the arch.
    std::string_view arch_flag;
    Flags for_both_steps;
    Flags for_compiling;
    Flags for_listing{"-S"};
    Environment variables;
    // Writes a macro's value so that it reaches the preprocessor unchanged.
    std::string (*escape_macro)(std::string_view) = [](std::string_view value) { return std::string(value); };
};

Dialect dialect_of(const Config& config) {
    switch (config.lang) {
    case Lang::cu: {
        Dialect nvcc{.default_arch = "80",
                     .arch_flag = "-gencode=arch=compute_{0},code=sm_{0}",
                     .for_both_steps = {"-forward-unknown-to-host-compiler"},
                     .for_compiling = {"-Xcompiler=-Wno-psabi", "-Xcompiler=-fno-strict-aliasing",
                                       "--expt-extended-lambda", "--expt-relaxed-constexpr", "-Xptxas=--verbose",
                                       "-Xptxas=--warn-on-spills", "-Xcompiler=-g1"},
                     .for_listing = {"-ptx"},
                     .escape_macro = escape_for_nvcc};
        // This lets Nsight Compute show source lines. It does not change the code.
        if (!task_gives(config, {"-G", "--device-debug"})) {
            nvcc.for_compiling.emplace_back("-lineinfo");
        }
        return nvcc;
    }
    case Lang::hip:
        return {.default_arch = "gfx90a",
                .arch_flag = "--offload-arch={}",
                .for_compiling = {"-x", "hip", "-fno-strict-aliasing", "-Rpass-analysis=kernel-resource-usage"},
                .for_listing = {"-S", "--cuda-device-only"},
                .variables = {{"HIP_PLATFORM", "amd"}},
                .escape_macro = escape_for_hipcc};
    case Lang::cpp:
        if (config.sanitize) {
            return {.for_both_steps = {"-fsanitize=address,undefined", "-fno-sanitize-recover=all",
                                       "-fno-omit-frame-pointer", "-g1"}};
        }
        // Line tables give a crash its place. They do not change the code.
        return {.for_compiling = {"-g1"}, .for_listing = {"-S", "-g0"}};
    case Lang::py:
        return {};
    }
    unreachable();
}

// The task's flags come later and win, but nvcc warns of an option that is given twice.
Flags flags_of_both_steps(const Config& config, const std::string& arch) {
    const Dialect dialect = dialect_of(config);
    Flags flags;
    if (!dialect.arch_flag.empty() && (config.arch || !task_gives(config, {"-arch", "-gencode", "--gpu-architecture",
                                                                           "--generate-code", "--offload-arch"}))) {
        flags.push_back(fmt::format(fmt::runtime(dialect.arch_flag), arch));
    }
    if (!task_gives(config, {"-std", "--std"})) {
        flags.emplace_back("-std=c++20");
    }
    if (!task_gives(config, {"-O", "--optimize"})) {
        flags.emplace_back("-O3");
    }
    add_flags(flags, dialect.for_both_steps);
    flags.emplace_back("-pthread");
    return flags;
}

}  // namespace

std::string bare_arch(std::string_view arch) {
    return std::string(arch.starts_with("sm_") ? arch.substr(3) : arch);
}

std::string own_arch(const Gpus& gpus) {
    return gpus.arch() + (parse_number<int>(gpus.arch()).value_or(0) >= 90 ? "a" : "");
}

std::string target_arch(const Config& config, const Gpus& gpus) {
    Dialect dialect = dialect_of(config);
    if (dialect.arch_flag.empty()) {
        return {};
    }
    if (config.arch) {
        return bare_arch(*config.arch);
    }
    return gpus.runtime == required_runtime(config) && !gpus.arch().empty() ? own_arch(gpus)
                                                                            : std::move(dialect.default_arch);
}

std::string as_operand(const std::string& file) {
    return file.starts_with('-') || file.starts_with('@') ? "./" + file : file;
}

std::vector<std::string> compile_flags(const Config& config, const std::string& arch) {
    Flags flags = flags_of_both_steps(config, arch);
    flags.emplace_back("-DNDEBUG");
    if (config.sanitize) {
        flags.emplace_back("-DKERNELPAD_SANITIZED");
    }
    if (config.checks_task) {
        flags.emplace_back("-DKERNELPAD_CHECKS_TASK");
    }
    const Dialect dialect = dialect_of(config);
    add_flags(flags, dialect.for_compiling);
    flags.push_back(fmt::format("-I{}", k_harness_include_folder));
    for (const std::string& folder : config.include_dirs) {
        flags.push_back("-I" + as_operand(folder));
    }
    for (const Define& define : config.defines) {
        flags.push_back("-D" + define.name + (define.value ? "=" + dialect.escape_macro(*define.value) : ""));
    }
    add_flags(flags, config.compile_flags);
    return flags;
}

std::vector<std::string> preprocessing_flags(const Config& config, const std::string& header) {
    // nvcc's -E leaves out the host's pass, and its own -include comes after cuda_runtime.h.
    return config.lang == Lang::cu ? Flags{"-M", "-Xcompiler=-include," + header} : Flags{"-E", "-include", header};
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

std::vector<std::string> listing_flags(const Config& config) {
    return dialect_of(config).for_listing;
}

Environment compiler_variables(const Config& config) {
    Environment variables = dialect_of(config).variables;
    // This fixes __DATE__ and __TIME__, by which a cached object would differ from a new one.
    variables["SOURCE_DATE_EPOCH"] = "0";
    return variables;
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
