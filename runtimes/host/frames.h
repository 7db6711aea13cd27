// Messages on a pipe, each behind a 32-bit length.
#pragma once

#include <optional>

#include "enclave-common/codec.h"
#include "enclave-common/message.h"
#include "runtimes/host/posix.h"

namespace sealbench {

// Empty, or false, once the other end has gone.
inline std::optional<std::string> receive_frame(int fd) {
  constexpr uint64_t kMaxMessageBytes = 64 * kMiB;
  std::array<uint8_t, 4> length{};
  if (!move_all(::read, fd, length.data(), length.size())) return std::nullopt;
  const uint64_t bytes = load_uint<4>(length.data());
  if (bytes > kMaxMessageBytes) return std::nullopt;
  std::string encoded(bytes, '\0');
  if (!move_all(::read, fd, encoded.data(), encoded.size())) return std::nullopt;
  return encoded;
}

inline bool send_frame(int fd, const Message& message) {
  std::string frame = std::string(4, '\0') + message.encode();
  store_uint<4>(reinterpret_cast<uint8_t*>(frame.data()), frame.size() - 4);
  return move_all(::write, fd, frame.data(), frame.size());
}

}  // namespace sealbench
