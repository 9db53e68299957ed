#pragma once

namespace kernelpad {

// From now on SIGINT, SIGTERM and SIGHUP ask the job to stop instead of ending the process.
void catch_cancellation();

[[nodiscard]] bool cancellation_requested();

// This descriptor is readable from the first such signal on.
[[nodiscard]] int cancellation_descriptor();

}  // namespace kernelpad
