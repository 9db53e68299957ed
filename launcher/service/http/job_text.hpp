#pragma once

#include <string>
#include <vector>

#include "common/http/server.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// The text of a reply with jobs in it. Large results are left out of it and read from the store as the client takes
// them, so that a slow client holds only one chunk in memory.
class JobText {
public:
    explicit JobText(Store& store) : m_store(&store) {}

    void append(std::string_view text);
    // Appends the view as one line of JSON, with the job's result or null as its last key.
    void append_with_result(const json::object& view, const StoredJob& job);

    [[nodiscard]] std::uint64_t size() const { return m_text.size() + m_left_out; }
    // Throws if a job is deleted meanwhile.
    Async<> write_to(http::ReplyWriter& writer) const;
    [[nodiscard]] http::Reply as_json_reply(int status = 200) &&;

private:
    struct Gap {
        std::size_t offset = 0;
        ResultRef result;
    };

    Store* m_store;
    std::string m_text;
    std::vector<Gap> m_gaps;
    std::uint64_t m_left_out = 0;
};

}  // namespace kernelpad::service
