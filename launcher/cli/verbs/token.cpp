#include <fmt/core.h>

#include "common/base/encoding.hpp"
#include "common/json/fields.hpp"
#include "common/text/table.hpp"
#include "common/text/utf8.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct TokenFlags {
    std::string action;
    std::optional<std::string> name;
    std::optional<std::string> role;
    std::optional<std::string> server;
    SettingFlags settings;
};

http::Request token_request(const TokenFlags& flags) {
    if (flags.role && flags.action != "create") {
        throw bad_input("--role goes only with create");
    }
    if (flags.action == "create" && flags.name) {
        const json::object body{{"user", *flags.name}, {"role", flags.role.value_or("submit")}};
        return {.method = "POST", .url = "/v1/tokens", .body = write_json(body)};
    }
    if (flags.action == "revoke" && flags.name) {
        return {.method = "DELETE", .url = "/v1/tokens/" + percent_encode(*flags.name)};
    }
    if (flags.action == "list" && !flags.name) {
        return {.url = "/v1/tokens"};
    }
    throw bad_input("give one of: create USER, list, revoke ID", "see `kernelpad token --help`");
}

std::string token_table(const Fields& answer) {
    Table table{.columns = {{"id"}, {"user"}, {"role"}, {"created"}}};
    for (const Fields& token : answer.objects("tokens")) {
        const std::optional<WallTime> created = parse_time(token.text("created_at"));
        table.rows.push_back(
            {token.text("id"), token.text("user"), token.text("role"), created ? format_time(*created) : ""});
    }
    return to_text(table);
}

ExitCode manage_tokens(const TokenFlags& flags, Console& console) {
    http::Request request = token_request(flags);
    if (!flags.server) {
        throw bad_input("--server is required", "give the service's address, such as http://127.0.0.1:9001");
    }
    ServiceConnection service(*flags.server, flags.settings, console);
    json::value answer = service.loop.run(service.client.ask_once(std::move(request)));
    if (flags.action == "revoke") {
        answer = json::object{{"id", *flags.name}};
    }
    const Fields fields(answer, "answer");
    if (console.wants_json()) {
        console.print_json(answer);
    } else if (flags.action == "create") {
        console.note(fmt::format("token {} for {}, with the role {}; it cannot be shown again", fields.text("id"),
                                 fields.text("user"), fields.text("role")));
        console.print(printable_line(fields.text("token")) + "\n");
    } else if (flags.action == "list") {
        console.print(token_table(fields));
    } else {
        console.note(fmt::format("token {} is revoked", *flags.name));
    }
    return ExitCode::passed;
}

}  // namespace

Action verbs::token(Flags& flags) {
    const auto target = std::make_shared<TokenFlags>();
    flags.argument("ACTION", target->action, "create, list or revoke");
    flags.argument("NAME", target->name, "The user of a new token, or the id of one to revoke");
    flags.option("--role", "ROLE", target->role, "submit (the default) or admin");
    add_server_flag(flags, target->server, "The service (required)");
    add_settings_file_flag(flags, target->settings);
    flags.examples({"kernelpad token create ada --server https://kernels.example.org",
                    "kernelpad token revoke 5f0c2e9a41b7d368 --server https://kernels.example.org"});
    return [target](Console& console) { return manage_tokens(*target, console); };
}

}  // namespace kernelpad
