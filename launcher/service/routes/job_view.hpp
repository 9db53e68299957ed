#pragma once

#include <string>

#include "launcher/service/share/links.hpp"
#include "launcher/service/store/store.hpp"

// What of a job is shown to whom, as one line of JSON. Neither view holds anything of its config but the labels.
namespace kernelpad::service {

// For holders of the API token. With WithResult::no the key is left out.
[[nodiscard]] std::string api_view(const StoredJob& job, const Links& links, WithResult with_result = WithResult::yes);

// For anyone with the page's link. The job must have been read WithResult::for_page.
[[nodiscard]] std::string page_view(const StoredJob& job, const Links& links);

// The job as it was at its `number`th event.
[[nodiscard]] StoredJob as_of_event(const StoredJob& job, std::size_t number);

}  // namespace kernelpad::service
