#pragma once

#include <vector>

#include "enclave-common/block_device.h"
#include "enclave-common/request.h"

namespace sealbench {

// Plays the application: it runs beside the design, makes up the data of each write from its
// address and version, and checks every byte of every read.
class RequestDriver {
 public:
  // A longer request reaches the design in pieces.
  static constexpr uint32_t kMaxPieceBlocks = 1024;

  RequestDriver() : buffer_(kMaxPieceBlocks) {}

  // `expected` holds the version of each block that the requests read, in order.
  void run(BlockDevice& device, std::span<const Request> requests,
           std::span<const uint32_t> expected, Payload payload = Payload::kData);

 private:
  struct alignas(kBlockBytes) AlignedPlain : Plain {};

  std::span<Plain> piece(uint64_t blocks);
  void read(BlockDevice& device, Lba first, std::span<const uint32_t> expected);
  void write(BlockDevice& device, const Request& request);

  std::vector<AlignedPlain> buffer_;
  Payload payload_ = Payload::kData;
};

}  // namespace sealbench
