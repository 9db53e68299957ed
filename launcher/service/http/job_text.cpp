#include "launcher/service/http/job_text.hpp"

#include "launcher/service/http/router.hpp"

namespace kernelpad::service {

void JobText::append(std::string_view text) {
    m_text += text;
}

// The result is JSON already, and too large to be parsed only to be written again.
void JobText::append_with_result(const json::object& view, const StoredJob& job) {
    m_text += write_json(view);
    m_text.back() = ',';
    m_text += R"("result":)";
    if (job.result_ref.bytes == 0) {
        m_text += "null";
    } else if (job.result && m_text.size() < k_result_chunk_bytes) {
        m_text += *job.result;
    } else {
        m_gaps.push_back({.offset = m_text.size(), .result = job.result_ref});
        m_left_out += job.result_ref.bytes;
    }
    m_text += '}';
}

Async<> JobText::write_to(http::ReplyWriter& writer) const {
    const std::string_view text = m_text;
    std::size_t written = 0;
    for (const Gap& gap : m_gaps) {
        co_await writer.write(text.substr(written, gap.offset - written));
        written = gap.offset;
        for (std::uint64_t offset = 0; offset < gap.result.bytes;) {
            const std::string chunk = co_await m_store->read_result(gap.result, offset);
            co_await writer.write(chunk);
            offset += chunk.size();
        }
    }
    co_await writer.write(text.substr(written));
}

http::Reply JobText::as_json_reply(int status) && {
    if (m_gaps.empty()) {
        return json_text_reply(std::move(m_text), status);
    }
    http::Reply reply = json_text_reply("", status);
    reply.length = size();
    reply.stream = std::bind_front(&JobText::write_to, std::move(*this));
    return reply;
}

}  // namespace kernelpad::service
