#pragma once

#include <functional>
#include <string_view>

#include <boost/beast/http/basic_parser.hpp>

#include "common/http/http.hpp"

namespace kernelpad::http {

// Parses one request, straight into our own types. Both parse functions return how much of `input` they used, and
// throw Refusal at what is malformed or too large.
class RequestParser final : private boost::beast::http::basic_parser<true> {
public:
    using BodySink = std::function<void(std::string_view)>;

    explicit RequestParser(std::uint32_t header_bytes);

    std::size_t parse_head(std::string_view input);
    // A sink that is empty drops the bytes.
    std::size_t parse_body(std::string_view input, const BodySink& sink);

    using basic_parser::content_length;
    using basic_parser::is_done;
    using basic_parser::is_header_done;
    using basic_parser::keep_alive;

    // These hold once the head is done. A HEAD request is given as a GET.
    [[nodiscard]] Request take_request() { return std::move(m_request); }
    [[nodiscard]] bool is_head() const { return m_is_head; }
    [[nodiscard]] bool is_http_1_1() const { return m_is_http_1_1; }
    [[nodiscard]] bool expects_continue() const { return m_expects_continue; }

private:
    using Text = boost::beast::string_view;
    using Code = boost::system::error_code;

    std::size_t parse(std::string_view input);

    void on_request_impl(boost::beast::http::verb verb, Text method, Text target, int version, Code& code) override;
    void on_field_impl(boost::beast::http::field field, Text name, Text value, Code& code) override;
    void on_header_impl(Code& code) override;
    std::size_t on_body_impl(Text bytes, Code& code) override;
    std::size_t on_chunk_body_impl(std::uint64_t left, Text bytes, Code& code) override;

    void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, Code& /*code*/) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Code& /*code*/) override {}
    void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code& /*code*/) override {}
    void on_finish_impl(Code& /*code*/) override {}

    std::uint32_t m_header_bytes;
    std::size_t m_head_size = 0;
    std::size_t m_fields = 0;
    Request m_request;
    const BodySink* m_sink = nullptr;
    bool m_is_head = false;
    bool m_is_http_1_1 = true;
    bool m_expects_continue = false;
};

}  // namespace kernelpad::http
