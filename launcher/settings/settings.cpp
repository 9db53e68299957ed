#include "launcher/settings/settings.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/environment.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"
#include "launcher/settings/yaml.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_settings_name = "kernelpad.yml";

// A file found in the working folder may have come with a stranger's repository.
enum class Trust { chosen_by_user, found_in_working_folder };

std::string checked_repo(const std::string& repo) {
    if (split(repo, '/').size() != 2 || !is_alphanumeric(repo, "-_./") || unsafe_path_reason(repo)) {
        throw bad_input(fmt::format("'{}' is not a repository", repo), "write it as OWNER/NAME");
    }
    return repo;
}

Runtime read_gpu_runtime(const YamlNode& node) {
    for (const char* name : EnumNames<Runtime>::names) {
        if (to_lower(name) == to_lower(node.text())) {
            return parse_enum<Runtime>(name);
        }
    }
    throw node.error(fmt::format("unknown runtime '{}'", node.text()), "use one of: " + enum_choices<Runtime>());
}

void apply_gpu(const YamlNode& node, std::vector<Gpu>& gpus) {
    node.allow_only({"runtime", "arch", "workflow", "runner"});
    auto gpu = std::ranges::find_if(gpus, [&](const Gpu& known) { return known.is_named(node.key); });
    if (gpu == gpus.end()) {
        const Runtime runtime = read_gpu_runtime(node.at("runtime"));
        const std::vector<Gpu> builtin = builtin_gpus();
        const std::string& workflow = std::ranges::find(builtin, runtime, &Gpu::runtime)->workflow;
        gpu = gpus.insert(gpu, {.name = node.key, .runtime = runtime, .workflow = workflow});
    }
    for (const YamlNode& member : node.members()) {
        if (member.key == "runtime") {
            gpu->runtime = read_gpu_runtime(member);
        } else if (member.key == "workflow") {
            gpu->workflow = member.text();
        } else {
            // Null takes a built-in value away.
            (member.key == "arch" ? gpu->arch : gpu->runner) =
                member.is_null() ? std::nullopt : std::optional(member.text());
        }
    }
}

void apply_settings_file(const fs::path& path, Trust trust, Settings& settings) {
    const YamlNode root = load_yaml(path);
    root.allow_only({"repo", "ref", "gpus", "api_url", "ca_file", "perfetto_ui", "discord_webhook"});
    std::ranges::move(root.duplicate_key_warnings(), std::back_inserter(settings.warnings));
    const auto find_sensitive = [&](std::string_view key) {
        const YamlNode* node = root.find(key);
        if (node != nullptr && trust == Trust::found_in_working_folder) {
            throw node->error(fmt::format("{} decides who gets your token or traces, so it is not taken from a file "
                                          "that is merely in the working folder",
                                          key),
                              fmt::format("if the file is yours, pass --settings {}", path.string()));
        }
        return node;
    };

    if (const YamlNode* node = root.find("repo")) {
        const std::string& repo = node->text();
        settings.repo = node->with_location([&] { return checked_repo(repo); });
    }
    if (const YamlNode* node = root.find("ref")) {
        settings.ref = node->text();
    }
    if (const YamlNode* node = find_sensitive("api_url")) {
        settings.api_url = node->text();
    }
    if (const YamlNode* node = find_sensitive("ca_file")) {
        settings.ca_file = path.parent_path() / node->text();
    }
    if (const YamlNode* node = find_sensitive("perfetto_ui")) {
        settings.perfetto_ui = node->text();
    }
    if (const YamlNode* node = find_sensitive("discord_webhook")) {
        settings.discord_webhook = node->text();
    }
    if (const YamlNode* node = root.find("gpus")) {
        for (const YamlNode& gpu : node->members()) {
            apply_gpu(gpu, settings.gpus);
        }
    }
}

void apply_settings_files(const std::optional<std::string>& named, Settings& settings) {
    std::error_code ignored;
    const fs::path personal = fs::path(get_env("XDG_CONFIG_HOME").value_or(get_env("HOME").value_or("") + "/.config")) /
                              "kernelpad" / k_settings_name;
    if (fs::exists(personal, ignored)) {
        apply_settings_file(personal, Trust::chosen_by_user, settings);
    }
    if (named) {
        apply_settings_file(*named, Trust::chosen_by_user, settings);
    } else if (fs::exists(k_settings_name, ignored) && !fs::equivalent(k_settings_name, personal, ignored)) {
        apply_settings_file(k_settings_name, Trust::found_in_working_folder, settings);
    }
}

// Sets `target` from the flag, or else from the first variable that is set. With neither, it keeps its value.
template <typename Target>
void override_setting(Target& target, std::optional<std::string> flag, std::initializer_list<const char*> variables) {
    for (const char* variable : variables) {
        flag = flag ? flag : get_env(variable);
    }
    if (flag) {
        target = *flag;
    }
}

}  // namespace

Settings load_settings(const SettingFlags& flags) {
    Settings settings;
    apply_settings_files(flags.file, settings);
    override_setting(settings.repo, flags.repo, {"GITHUB_REPO", "GITHUB_REPOSITORY"});
    override_setting(settings.ref, flags.ref, {"GITHUB_WORKFLOW_BRANCH"});
    override_setting(settings.api_url, flags.api_url, {"GITHUB_API_URL"});
    override_setting(settings.ca_file, flags.ca_file, {"KERNELPAD_CA_FILE"});
    override_setting(settings.perfetto_ui, flags.perfetto_ui, {"KERNELPAD_PERFETTO_UI"});
    override_setting(settings.discord_webhook, std::nullopt, {"KERNELPAD_DISCORD_WEBHOOK"});
    if (settings.repo) {
        checked_repo(*settings.repo);
    }
    return settings;
}

http::ClientOptions network_options(const Settings& settings) {
    return {.ca_file = settings.ca_file, .proxy = http::proxy_from(current_environment())};
}

}  // namespace kernelpad
