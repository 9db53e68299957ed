#pragma once

#include <string>
#include <string_view>

#include "github/client.hpp"

// Carries bytes that are too many for a workflow's inputs. They go into a git blob that no commit refers to.
// Whoever learns its SHA can read a blob, and nobody can delete it, so it is encrypted with a key of its own.
//
// The reference is "kernelpad-blob:1:<sha>:<key in base64>". The blob is AES-256-GCM: nonce, cipher text, tag.
// Read as base64, the reference does not begin a zlib stream, so a runner that expects one fails at once.
namespace kernelpad::github {

[[nodiscard]] bool is_blob_reference(std::string_view text);

// Returns the reference, which is as secret as the bytes.
Async<std::string> store_sealed_blob(Client& client, std::string bytes);

// No message quotes the key.
Async<std::string> load_sealed_blob(Client& client, std::string reference);

}  // namespace kernelpad::github
