#include "runner/system/descriptor_passing.hpp"

#include <cstring>
#include <vector>

#include <sys/socket.h>

namespace kernelpad {

bool send_with_descriptors(int socket, std::string bytes, std::span<const int> descriptors) {
    std::vector<char> control(CMSG_SPACE(descriptors.size_bytes()));
    iovec part{bytes.data(), bytes.size()};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1};
    if (!descriptors.empty()) {
        message.msg_control = control.data();
        message.msg_controllen = control.size();
        cmsghdr* header = CMSG_FIRSTHDR(&message);
        *header = {.cmsg_len = CMSG_LEN(descriptors.size_bytes()), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == std::ssize(bytes);
}

}  // namespace kernelpad
