#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace kernelpad {

namespace fs = std::filesystem;

// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : m_number(number) {}
    Descriptor(Descriptor&& other) noexcept : m_number(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept;
    ~Descriptor() { close(); }

    [[nodiscard]] int get() const { return m_number; }
    [[nodiscard]] int release() { return std::exchange(m_number, -1); }
    explicit operator bool() const { return m_number >= 0; }
    void close() noexcept;

private:
    int m_number = -1;
};

// A new private folder, removed with all that is in it.
class TempDir {
public:
    explicit TempDir(const fs::path& parent = fs::temp_directory_path());
    TempDir(TempDir&& other) noexcept : m_path(std::exchange(other.m_path, {})) {}
    TempDir& operator=(TempDir&& other) noexcept;
    ~TempDir();

    [[nodiscard]] const fs::path& path() const { return m_path; }

private:
    fs::path m_path;
};

// A file that appears at its path whole, on commit(), or not at all. Missing folders are created.
class AtomicFile {
public:
    explicit AtomicFile(fs::path path);
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;
    ~AtomicFile();

    void write(std::string_view bytes);
    void commit();

private:
    fs::path m_path;
    fs::path m_partial;
    Descriptor m_file;
};

// Creates the folder and its parents. An empty path stands for the working folder.
void create_folders(const fs::path& folder);

// Throws bad input if the file cannot be read or holds more than `limit` bytes.
[[nodiscard]] std::string read_file(const fs::path& path, std::uint64_t limit);

// Writes atomically, through an AtomicFile.
void write_file(const fs::path& path, std::string_view bytes);

// `what` names the destination in the error.
void write_all(int descriptor, std::string_view bytes, std::string_view what);

// Removes what it can, folders without permissions included. Never follows a symlink.
void remove_tree(const fs::path& path) noexcept;

// Returns why `name` may not be joined to a folder, such as "leaves the folder", or nothing if it is safe.
[[nodiscard]] std::optional<std::string_view> unsafe_path_reason(std::string_view name);

[[nodiscard]] std::string file_url(const fs::path& path);

// Tells whether `path` is `folder` or lies under it. It compares names, and resolves no symlink.
[[nodiscard]] bool is_within(const fs::path& path, const fs::path& folder);

}  // namespace kernelpad
