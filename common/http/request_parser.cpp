#include "common/http/request_parser.hpp"

#include <limits>

#include <fmt/core.h>

#include "common/http/server.hpp"
#include "common/text/text.hpp"

namespace kernelpad::http {
namespace {

constexpr std::size_t k_most_request_fields = 100;

}  // namespace

RequestParser::RequestParser(std::uint32_t header_bytes) : m_header_bytes(header_bytes) {
    // The limits are checked here and by the body's reader, which can give clear messages.
    header_limit(std::numeric_limits<std::uint32_t>::max());
    body_limit(std::numeric_limits<std::uint64_t>::max());
}

std::size_t RequestParser::parse_head(std::string_view input) {
    const std::size_t room = m_header_bytes - m_head_size;
    const std::size_t used = parse(input.substr(0, room));
    if (!is_header_done() && input.size() >= room) {
        throw Refusal(431, fmt::format("the headers are larger than the limit of {}", format_bytes(m_header_bytes)));
    }
    m_head_size += used;
    return used;
}

std::size_t RequestParser::parse_body(std::string_view input, const BodySink& sink) {
    m_sink = &sink;
    eager(true);
    const std::size_t used = parse(input);
    if (!is_done() && input.size() - used > m_header_bytes) {
        throw Refusal(400, fmt::format("a chunk's header or trailer is larger than {}", format_bytes(m_header_bytes)));
    }
    return used;
}

std::size_t RequestParser::parse(std::string_view input) {
    if (input.empty() || is_done()) {
        return 0;
    }
    Code code;
    const std::size_t used = put(asio::const_buffer(input.data(), input.size()), code);
    if (code && code != boost::beast::http::error::need_more) {
        throw Refusal(400, "the request is not valid HTTP: " + code.message());
    }
    return used;
}

void RequestParser::on_request_impl(boost::beast::http::verb verb, Text method, Text target, int version,
                                    Code& /*code*/) {
    m_is_head = verb == boost::beast::http::verb::head;
    m_is_http_1_1 = version == 11;
    m_request.method = m_is_head ? "GET" : std::string(method);
    m_request.url = target;
}

void RequestParser::on_field_impl(boost::beast::http::field /*field*/, Text name, Text value, Code& /*code*/) {
    const bool is_trailer = m_sink != nullptr;
    if (is_trailer) {
        return;
    }
    if (++m_fields > k_most_request_fields) {
        throw Refusal(431, fmt::format("the request has more than {} headers", k_most_request_fields));
    }
    const std::optional<std::string_view> earlier = m_request.headers.find(name);
    m_request.headers.set(name, earlier ? std::string(*earlier) + ", " + std::string(value) : std::string(value));
}

void RequestParser::on_header_impl(Code& /*code*/) {
    // Beast takes any other coding for no body at all, and would read the body as the next request.
    const std::optional<std::string_view> coding = m_request.headers.find("Transfer-Encoding");
    if (coding && (to_lower(*coding) != "chunked" || !m_is_http_1_1)) {
        throw Refusal(400, "the only Transfer-Encoding that is understood is HTTP/1.1's chunked");
    }
    m_expects_continue = m_is_http_1_1 && to_lower(m_request.headers.text("Expect")) == "100-continue";
}

std::size_t RequestParser::on_body_impl(Text bytes, Code& /*code*/) {
    if (*m_sink) {
        (*m_sink)(bytes);
    }
    return bytes.size();
}

std::size_t RequestParser::on_chunk_body_impl(std::uint64_t /*left*/, Text bytes, Code& code) {
    return on_body_impl(bytes, code);
}

}  // namespace kernelpad::http
