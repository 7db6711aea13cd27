// Where chunks and metadata objects lie.
#pragma once

#include <vector>

#include "enclave-common/world.h"

namespace sealbench::chunked {

// A metadata object is one sealed block.
constexpr size_t kObjectBytes = kBlockBytes - Crypto::kRecordOverheadBytes;
// A filenode holds the key (16 bytes) and tag (16) of each of its chunks, or zeros.
constexpr size_t kEntryBytes = Seal::kEncodedBytes;
constexpr uint64_t kFilenodeChunks = kObjectBytes / kEntryBytes;
// A dirnode holds a bit for each of its children: whether it exists.
constexpr uint64_t kDirnodeChildren = kObjectBytes * 8;

// Level 0 is the filenodes, and the levels above are dirnodes. The last is the supernode.
struct ObjectId {
  size_t level = 0;
  uint64_t index = 0;

  ObjectId parent() const { return {level + 1, index / kDirnodeChildren}; }
};

class Layout {
 public:
  Layout(uint64_t capacity_blocks, const Options& options)
      : capacity_blocks_(capacity_blocks),
        chunk_blocks_(std::min(capacity_blocks, options.number("chunk") / kBlockBytes)) {
    uint64_t objects = ceil_div(ceil_div(capacity_blocks, chunk_blocks_), kFilenodeChunks);
    do {
      level_starts_.push_back(first_chunk_);
      first_chunk_ = first_chunk_ + objects;
      objects = ceil_div(objects, kDirnodeChildren);
    } while (objects > 1);
    level_starts_.push_back(first_chunk_);
    first_chunk_ = first_chunk_ + 1;
  }

  uint64_t chunk_blocks() const { return chunk_blocks_; }
  // The last chunk may be short.
  uint64_t blocks_in(uint64_t chunk) const {
    return std::min(chunk_blocks_, capacity_blocks_ - chunk * chunk_blocks_);
  }
  Hba chunk_place(uint64_t chunk) const { return first_chunk_ + chunk * chunk_blocks_; }
  Hba object_place(ObjectId id) const { return level_starts_[id.level] + id.index; }
  ObjectId supernode() const { return {level_starts_.size() - 1, 0}; }
  uint64_t image_blocks() const { return first_chunk_.value + capacity_blocks_; }

 private:
  uint64_t capacity_blocks_;
  uint64_t chunk_blocks_;
  std::vector<Hba> level_starts_;
  Hba first_chunk_ = kFirstDesignBlock;
};

}  // namespace sealbench::chunked
