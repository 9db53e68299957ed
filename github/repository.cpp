#include "github/repository.hpp"

#include <fmt/format.h>

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "github/paging.hpp"

namespace kernelpad::github {
namespace {

Purpose reading_repository(const Client& client) {
    return {fmt::format("read the repository {}", client.options().repo), "Metadata: read"};
}

struct RememberedBranch {
    std::string etag;
    std::string name;
};

// The file only saves a request, so these two ignore a failure to read or write it.
RememberedBranch recall_branch(const fs::path& file) {
    try {
        const std::string text = read_file(file, 4 * k_kib);
        const std::vector<std::string_view> lines = split_lines(text);
        const bool is_sound = lines.size() == 2 && text.find_first_of(std::string_view("\r\0", 2)) == std::string::npos;
        return is_sound ? RememberedBranch{std::string(lines[0]), std::string(lines[1])} : RememberedBranch();
    } catch (const Error&) {
        return {};
    }
}

void remember_branch(const fs::path& file, const RememberedBranch& branch) {
    try {
        write_file(file, fmt::format("{}\n{}\n", branch.etag, branch.name));
    } catch (const Error&) {
        return;
    }
}

}  // namespace

bool SelfHostedRunner::has_label(std::string_view label) const {
    return std::ranges::count(labels, to_lower(label), to_lower) > 0;
}

Async<Repository> get_repository(Client& client) {
    const std::shared_ptr<const Document> document = co_await client.get("", reading_repository(client));
    const Fields fields(document->body, "repository");
    const std::optional<Fields> permissions = fields.find_object("permissions");
    co_return Repository{.full_name = fields.get<std::string>("full_name"),
                         .html_url = fields.get<std::string>("html_url"),
                         .default_branch = fields.text("default_branch"),
                         .is_private = fields.get_or("private", false),
                         .can_push = permissions ? permissions->find<bool>("push") : std::nullopt};
}

Async<bool> is_repository_hidden(Client& client) {
    try {
        co_await client.get("", reading_repository(client));
        co_return false;
    } catch (const ApiError& error) {
        co_return error.status() == 404;
    }
}

Async<std::string> get_default_branch(Client& client, fs::path cache) {
    const fs::path file = cache / sha256_hex(client.options().api_url + "/" + client.options().repo);
    RememberedBranch branch = recall_branch(file);
    const Call call{.purpose = reading_repository(client), .etag = branch.etag};
    const http::Response response = co_await client.send(call);
    if (response.status != 304) {
        const json::value body = json_body(response, call.purpose);
        branch.etag = response.headers.text("ETag");
        branch.name = Fields(body, "repository").get<std::string>("default_branch");
        remember_branch(file, branch);
    }
    co_return branch.name;
}

Async<bool> has_ref(Client& client, std::string name) {
    for (const std::string kind : {"heads/", "tags/"}) {
        const std::string ref = name.starts_with("refs/") ? name.substr(5) : kind + name;
        const Call call{.path = "git/ref/" + percent_encode(ref, "/"),
                        .purpose = {fmt::format("look for the ref {}", name), "Contents: read"}};
        const http::Response response = co_await client.send(call);
        if (response.is_success()) {
            co_return true;
        }
        if (response.status != 404) {
            throw refusal(response, call.purpose);
        }
    }
    co_return false;
}

Async<Workflow> get_workflow(Client& client, std::string file) {
    const Purpose purpose{fmt::format("read the workflow {}", file)};
    const std::shared_ptr<const Document> document =
        co_await client.get("actions/workflows/" + percent_encode(file), purpose);
    const Fields fields(document->body, "workflow");
    co_return Workflow{.name = fields.text("name"), .state = fields.get<std::string>("state")};
}

Async<bool> is_workflow_missing(Client& client, std::string file) {
    bool is_repository_visible = false;
    try {
        co_await get_repository(client);
        is_repository_visible = true;
        co_await get_workflow(client, std::move(file));
        co_return false;
    } catch (const ApiError& error) {
        co_return is_repository_visible&& error.status() == 404;
    }
}

Async<std::vector<SelfHostedRunner>> list_runners(Client& client) {
    const Purpose purpose{"list the repository's runners", "Administration: read"};
    const json::array items = co_await get_all_pages(client, "actions/runners", "runners", purpose);
    std::vector<SelfHostedRunner> runners;
    for (const json::value& item : items) {
        const Fields fields(item, "runner");
        runners.push_back({.name = fields.text("name"),
                           .is_online = fields.text("status") == "online",
                           .is_busy = fields.get_or("busy", false)});
        for (const Fields& label : fields.objects("labels")) {
            runners.back().labels.push_back(label.text("name"));
        }
    }
    co_return runners;
}

}  // namespace kernelpad::github
