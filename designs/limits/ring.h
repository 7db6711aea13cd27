#pragma once

#include <algorithm>

#include "enclave-common/codec.h"
#include "enclave-common/world.h"

namespace sealbench::limits {

// Places for a device without an index: a write takes the next, and a read takes any that has been
// written. It lasts from a close to the next open, in the block before the places.
class Ring {
 public:
  static constexpr Hba kFirstPlace = kFirstDesignBlock + 1;

  explicit Ring(World& world) : disk_(world.disk), size_(world.capacity_blocks) {
    if (world.formatting) return;
    Plain state;
    disk_.read_unprotected(kFirstDesignBlock, {&state, 1});
    Decoder in(state.bytes);
    next_ = in.get_uint<8>() % size_;
    written_ = std::min(in.get_uint<8>(), size_);
  }

  uint64_t written() const { return written_; }
  uint64_t blocks_to_end() const { return size_ - next_; }

  uint64_t take(uint64_t blocks) {
    const uint64_t first = next_;
    next_ += blocks;
    written_ = std::max(written_, next_);
    if (next_ == size_) next_ = 0;
    return first;
  }

  // As random as the workload's addresses are. Some place must have been written.
  uint64_t slot_for(Lba address) const {
    return address.value < written_ ? address.value : address.value % written_;
  }

  void store() {
    Plain state{};
    Encoder out(state.bytes);
    out.put_uint<8>(next_);
    out.put_uint<8>(written_);
    disk_.write_unprotected(kFirstDesignBlock, {&state, 1});
  }

 private:
  HostDisk& disk_;
  uint64_t size_;
  uint64_t next_ = 0;
  uint64_t written_ = 0;
};

}  // namespace sealbench::limits
