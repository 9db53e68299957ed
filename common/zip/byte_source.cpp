#include <cerrno>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/zip/archive.hpp"

namespace kernelpad {
namespace {

class MemorySource : public ByteSource {
public:
    explicit MemorySource(std::string bytes) : m_bytes(std::move(bytes)) {}

    [[nodiscard]] std::uint64_t size() const override { return m_bytes.size(); }
    void read(std::uint64_t offset, std::span<char> buffer) override {
        m_bytes.copy(buffer.data(), buffer.size(), offset);
    }

private:
    std::string m_bytes;
};

class FileSource : public ByteSource {
public:
    explicit FileSource(Descriptor file) : m_file(std::move(file)) {
        struct stat status{};
        if (fstat(m_file.get(), &status) != 0) {
            throw os_failure("read the zip file");
        }
        m_size = status.st_size;
    }

    [[nodiscard]] std::uint64_t size() const override { return m_size; }

    void read(std::uint64_t offset, std::span<char> buffer) override {
        while (!buffer.empty()) {
            const ssize_t count =
                TEMP_FAILURE_RETRY(pread(m_file.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset)));
            if (count <= 0) {
                throw count == 0 ? failure("the zip file shrank while it was read") : os_failure("read the zip file");
            }
            offset += count;
            buffer = buffer.subspan(count);
        }
    }

private:
    Descriptor m_file;
    std::uint64_t m_size = 0;
};

class BorrowedSource final : public ByteSource {
public:
    explicit BorrowedSource(ByteSource& source) : m_source(source) {}

    [[nodiscard]] std::uint64_t size() const override { return m_source.size(); }
    void read(std::uint64_t offset, std::span<char> buffer) override { m_source.read(offset, buffer); }

private:
    ByteSource& m_source;
};

}  // namespace

std::unique_ptr<ByteSource> memory_source(std::string bytes) {
    return std::make_unique<MemorySource>(std::move(bytes));
}

std::unique_ptr<ByteSource> file_source(const fs::path& path) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) {
        throw os_failure(fmt::format("read {}", path.string()), ErrorKind::bad_input);
    }
    return file_source(std::move(file));
}

std::unique_ptr<ByteSource> borrowed_source(ByteSource& source) {
    return std::make_unique<BorrowedSource>(source);
}

std::unique_ptr<ByteSource> file_source(Descriptor file) {
    return std::make_unique<FileSource>(std::move(file));
}

}  // namespace kernelpad
