#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// These types hold HTTP messages without including Beast, which compiles slowly.
namespace kernelpad::http {

// Headers keep the order in which they were set. Names are compared ignoring case.
class Headers {
public:
    using Line = std::pair<std::string, std::string>;

    // Replaces any header of that name.
    void set(std::string_view name, std::string_view value);
    void erase(std::string_view name);
    [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;
    // Returns "" if there is no such header.
    [[nodiscard]] std::string_view text(std::string_view name) const { return find(name).value_or(""); }

    [[nodiscard]] auto begin() const { return m_lines.begin(); }
    [[nodiscard]] auto end() const { return m_lines.end(); }

private:
    std::vector<Line> m_lines;
};

struct Request {
    std::string method = "GET";
    // For the client the URL is absolute. The server gives the path and query as they were sent.
    std::string url;
    Headers headers;
    std::string body;
};

struct Response {
    int status = 200;
    Headers headers;
    std::string body;

    [[nodiscard]] bool is_success() const { return status >= 200 && status < 300; }
};

}  // namespace kernelpad::http
