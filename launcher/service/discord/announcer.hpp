#pragma once

#include <memory>
#include <string>

#include "common/http/client.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// Keeps one Discord message for each job. Discord takes far fewer calls than jobs make changes, so only a job's
// latest state is ever sent, and endings go first. No failure here reaches a job.
class Announcer {
public:
    // Throws bad input, which never shows the URL. The event loop must not run again once the store is gone.
    Announcer(Executor executor, Store& store, const std::string& webhook_url, std::string public_url,
              http::ClientOptions network);

    // Takes up what an earlier process left unsent. Call it once, before on_change().
    Async<> resume();
    // Call it when an event has been stored, and at the start for each unfinished job. It never throws or waits.
    void on_change(const JobRecord& job);
    // Returns when nothing is left to send.
    Async<> drain();

private:
    class Outbox;
    std::shared_ptr<Outbox> m_outbox;
};

}  // namespace kernelpad::service
