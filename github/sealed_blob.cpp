#include "github/sealed_blob.hpp"

#include <fmt/format.h>

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"

namespace kernelpad::github {
namespace {

constexpr std::string_view k_blob_scheme = "kernelpad-blob:";
constexpr std::string_view k_blob_version = "1";

struct BlobReference {
    std::string sha;
    std::string key;
};

BlobReference parse_blob_reference(std::string_view text) {
    const std::vector<std::string_view> parts = split(trim(text), ':');
    if (parts.size() < 2 || parts[1] != k_blob_version) {
        throw bad_input("the payload refers to a blob in a way that this version does not know",
                        "update the runner to the launcher's version");
    }
    const std::optional<std::string> key = parts.size() == 4 ? base64_decode(parts[3]) : std::nullopt;
    if (!key || key->size() != k_key_bytes || parts[2].empty() ||
        parts[2].find_first_not_of("0123456789abcdef") != std::string_view::npos) {
        throw bad_input("the payload's reference to a blob is damaged");
    }
    return {.sha = std::string(parts[2]), .key = *key};
}

}  // namespace

bool is_blob_reference(std::string_view text) {
    return trim(text).starts_with(k_blob_scheme);
}

Async<std::string> store_sealed_blob(Client& client, std::string bytes) {
    const std::string key = random_bytes(k_key_bytes);
    const Purpose purpose{fmt::format("upload a payload of {} as a git blob", format_bytes(bytes.size())),
                          "Contents: write"};
    Call call{.method = "POST", .path = "git/blobs", .purpose = purpose, .kind = Call::Kind::upload};
    const std::function<void()> seal = [&] {
        call.body =
            fmt::format(R"({{"encoding":"base64","content":"{}"}})", base64_encode(seal_bytes(key, std::move(bytes))));
    };
    co_await in_background(seal);
    const json::value blob = json_body(co_await client.send(std::move(call)), purpose);
    co_return fmt::format("{}{}:{}:{}", k_blob_scheme, k_blob_version, Fields(blob, "blob").get<std::string>("sha"),
                          base64_encode(key));
}

Async<std::string> load_sealed_blob(Client& client, std::string reference) {
    const BlobReference blob = parse_blob_reference(reference);
    const Call call{.path = "git/blobs/" + blob.sha, .purpose = {"read the payload's git blob", "Contents: read"}};
    const json::value body = json_body(co_await client.send(call), call.purpose);
    std::optional<std::string> bytes =
        unseal_bytes(blob.key, base64_decode(Fields(body, "blob").text("content")).value_or(""));
    if (!bytes) {
        throw failure(fmt::format("the git blob {} is damaged, or the payload holds another blob's key", blob.sha));
    }
    co_return *std::move(bytes);
}

}  // namespace kernelpad::github
