#pragma once

#include "enclave-common/block.h"
#include "enclave-common/chunked_array.h"

namespace sealbench::lsm {

// The Search Lookaside Radix Tree (SLRT): for an LBA that was looked up before, the ID of its
// latest record, which names a BIT leaf. With the node cache, that answers without searching a
// level. When it is full it starts afresh.
class SearchLookaside {
 public:
  SearchLookaside(uint64_t capacity_blocks, uint64_t bytes) : max_nodes_(bytes / kNodeBytes) {
    while ((capacity_blocks - 1) >> top_shift_ >= kFanout) top_shift_ += kBits;
  }

  // Zero if unknown.
  uint32_t find(Lba lba) const {
    if (nodes_.size() == 0) return 0;
    uint32_t next = 0;
    for (int shift = top_shift_; shift >= 0; shift -= kBits) {
      next = nodes_[next][(lba.value >> shift) % kFanout];
      if (next == 0) break;
    }
    return next;
  }

  void remember(Lba lba, uint32_t record_id) {
    const size_t height = static_cast<size_t>(top_shift_ / kBits) + 1;
    if (height > max_nodes_) return;
    if (nodes_.size() + height > max_nodes_) clear();
    nodes_.grow_to(1);
    size_t node = 0;
    for (int shift = top_shift_; shift > 0; shift -= kBits) {
      uint32_t& child = nodes_[node][(lba.value >> shift) % kFanout];
      if (child == 0) {
        child = static_cast<uint32_t>(nodes_.size());
        nodes_.push_back({});
      }
      node = child;
    }
    nodes_[node][lba.value % kFanout] = record_id;
  }

  void clear() { nodes_.truncate(0); }

 private:
  static constexpr int kBits = 6;
  static constexpr size_t kFanout = size_t{1} << kBits;
  static constexpr uint64_t kNodeBytes = kFanout * sizeof(uint32_t) + 12;

  size_t max_nodes_;
  int top_shift_ = 0;
  // Node 0 is the root. An entry is a child's index, or at the lowest level a record's ID.
  ChunkedArray<std::array<uint32_t, kFanout>, 4> nodes_;
};

}  // namespace sealbench::lsm
