#pragma once

#include <linux/aio_abi.h>

#include "enclave-common/host_port.h"

namespace sealbench {

// Gives the extents of one call to the disk together, and waits for them all. It uses Linux's
// native AIO, which suits O_DIRECT and, unlike io_uring, is allowed in containers.
class IoQueue {
 public:
  // As many as a design's usual batch holds.
  static constexpr size_t kDepth = 64;

  IoQueue();
  ~IoQueue();
  IoQueue(const IoQueue&) = delete;
  IoQueue& operator=(const IoQueue&) = delete;

  // One where the kernel refuses AIO.
  size_t depth() const { return context_ != 0 ? kDepth : 1; }

  // False unless every byte was moved. Nothing is left in flight.
  bool read(int fd, std::span<const Extent> extents, uint8_t* into) const {
    return move(IOCB_CMD_PREAD, fd, extents, reinterpret_cast<uintptr_t>(into));
  }
  bool write(int fd, std::span<const Extent> extents, const uint8_t* from) const {
    return move(IOCB_CMD_PWRITE, fd, extents, reinterpret_cast<uintptr_t>(from));
  }

 private:
  bool move(uint16_t opcode, int fd, std::span<const Extent> extents, uintptr_t buffer) const;
  bool complete(std::span<iocb*> requests) const;

  aio_context_t context_ = 0;
};

}  // namespace sealbench
