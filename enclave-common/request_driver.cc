#include "enclave-common/request_driver.h"

#include <algorithm>
#include <cstring>

#include "enclave-common/error.h"
#include "enclave-common/units.h"
#include "enclave-common/vectors.h"

namespace sealbench {
namespace {

// A block's words are an arithmetic sequence. Start and step together identify address and
// version, every word depends on both, and the compiler turns the loops into vector code.
struct Pattern {
  Pattern(Lba address, uint32_t version, Payload payload) {
    if (version == 0 || payload == Payload::kZeros) return;
    start = (address.value + 1) * 0x9e3779b97f4a7c15 + version * 0xc2b2ae3d27d4eb4f;
    step = (uint64_t{version} * 2 + 1) * 0xd6e8feb86659fd93;
  }

  void fill(Plain& block) const {
    vectorised([&block, word = start, increment = step]() mutable {
#pragma GCC unroll 4
      for (size_t at = 0; at < kBlockBytes; at += sizeof word, word += increment) {
        std::memcpy(&block.bytes[at], &word, sizeof word);
      }
    });
  }

  bool matches(const Plain& block) const {
    return vectorised([&block, word = start, increment = step]() mutable {
      uint64_t difference = 0;
#pragma GCC unroll 4
      for (size_t at = 0; at < kBlockBytes; at += sizeof word, word += increment) {
        uint64_t found = 0;
        std::memcpy(&found, &block.bytes[at], sizeof found);
        difference |= found ^ word;
      }
      return difference == 0;
    });
  }

  uint64_t start = 0;
  uint64_t step = 0;
};

}  // namespace

void RequestDriver::run(BlockDevice& device, std::span<const Request> requests,
                        std::span<const uint32_t> expected, Payload payload) {
  payload_ = payload;
  for (const Request& request : requests) {
    if (request.blocks_read() > expected.size()) {
      throw Error(ErrorKind::kUsage, "a read came without its expected versions");
    }
    const std::span<const uint32_t> versions = expected.first(request.blocks_read());
    expected = expected.subspan(versions.size());
    const Lba first{request.first};
    switch (request.op) {
      case Request::kRead: read(device, first, versions); break;
      case Request::kWrite:
        if (request.reads_first()) read(device, first, versions.first(1));
        if (request.reads_last()) read(device, first + (request.blocks - 1), versions.last(1));
        write(device, request);
        break;
      case Request::kFlush: device.flush(); break;
      case Request::kTrim: device.trim(first, request.blocks); break;
      case Request::kIdle: device.idle(); break;
      case Request::kClose: device.close(); break;
      default: throw Error(ErrorKind::kUsage, "unknown request type " + decimal(request.op));
    }
  }
}

std::span<Plain> RequestDriver::piece(uint64_t blocks) {
  return {static_cast<Plain*>(buffer_.data()), std::min<size_t>(blocks, kMaxPieceBlocks)};
}

void RequestDriver::read(BlockDevice& device, Lba first, std::span<const uint32_t> expected) {
  for (size_t done = 0; done < expected.size();) {
    const std::span<Plain> blocks = piece(expected.size() - done);
    // Without this, a design that skips a block would pass whenever the buffer still held it.
    for (Plain& block : blocks) block.bytes[0] ^= 0xff;
    device.read(first + done, blocks);
    for (const Plain& block : blocks) {
      if (payload_ != Payload::kNone &&
          !Pattern(first + done, expected[done], payload_).matches(block)) {
        throw Error(ErrorKind::kWrongData, "block " + decimal(first.value + done) +
                                               " does not hold what was last written to it");
      }
      ++done;
    }
  }
}

void RequestDriver::write(BlockDevice& device, const Request& request) {
  for (size_t done = 0; done < request.blocks;) {
    const Lba first{request.first + done};
    const std::span<Plain> blocks = piece(request.blocks - done);
    for (size_t i = 0; i < blocks.size() && payload_ != Payload::kNone; ++i) {
      Pattern(first + i, request.version, payload_).fill(blocks[i]);
    }
    device.write(first, blocks);
    done += blocks.size();
  }
}

}  // namespace sealbench
