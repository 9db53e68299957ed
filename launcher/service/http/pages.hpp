#pragma once

#include "launcher/service/http/router.hpp"

// The pages are static, and get all that they show from the service's JSON routes.
namespace kernelpad::service {

// Serves the operator's page at /, and the files of all pages under /assets/.
void add_page_routes(Router& router);

// These pages must be served directly under /s/{token}/, since they name their assets by relative paths.
[[nodiscard]] http::Reply job_page();
[[nodiscard]] http::Reply missing_page();
[[nodiscard]] http::Reply deleted_page();

}  // namespace kernelpad::service
