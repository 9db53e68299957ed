#pragma once

#include "launcher/service/http/router.hpp"

// The pages for people. They are static, and get all that they show from the service's JSON routes.
namespace kernelpad::service {

// The operator's page at /, and /assets/.
void add_page_routes(Router& router);

// Both are for addresses directly under /s/{token}/, since they name their assets by relative paths.
[[nodiscard]] http::Reply job_page();
[[nodiscard]] http::Reply missing_page();

}  // namespace kernelpad::service
