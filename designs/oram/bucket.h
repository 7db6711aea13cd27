#pragma once

#include <memory>
#include <vector>

#include "enclave-common/codec.h"

namespace sealbench::oram {

// Z in both papers.
constexpr size_t kBucketSlots = 4;
// On disk, a header block and then the slots.
constexpr uint64_t kBucketBlocks = 1 + kBucketSlots;

// A real block. It lies in the stash or on the path to its leaf.
struct Block {
  uint32_t address = 0;
  uint32_t leaf = 0;
  Plain data;
};
using BlockPtr = std::unique_ptr<Block>;

// The real blocks of a bucket or a stash. Dummies exist only on disk.
using Blocks = std::vector<BlockPtr>;

// The buckets from the root, at level 0, to one leaf.
struct Path {
  uint32_t leaf = 0;
  std::vector<Blocks> buckets;

  // The deepest level at which this path can hold `block`.
  size_t deepest_level(const Block& block) const {
    size_t level = buckets.size() - 1;
    for (uint32_t apart = leaf ^ block.leaf; apart != 0; apart >>= 1) --level;
    return level;
  }
};

// A slot is a label, which is the address plus one (4 bytes; 0 for a dummy) and the leaf (4), and
// a block of data.
constexpr size_t kLabelBytes = 8;

inline void encode_slot(const Blocks& blocks, size_t slot, Encoder& labels, ByteSpan data) {
  const Block* block = slot < blocks.size() ? blocks[slot].get() : nullptr;
  labels.put_uint<4>(block != nullptr ? block->address + 1 : 0);
  labels.put_uint<4>(block != nullptr ? block->leaf : 0);
  if (block != nullptr) {
    std::memcpy(data.data(), block->data.bytes.data(), kBlockBytes);
  } else {
    std::memset(data.data(), 0, kBlockBytes);
  }
}

inline void decode_slot(Decoder& labels, ByteView data, uint64_t leaves, Blocks& into) {
  const auto stored_address = static_cast<uint32_t>(labels.get_uint<4>());
  const auto leaf = static_cast<uint32_t>(labels.get_uint<4>());
  if (stored_address == 0) return;
  expect_well_formed(leaf < leaves, "a block belongs to a leaf of its tree");
  Block& block = *into.emplace_back(std::make_unique<Block>());
  block.address = stored_address - 1;
  block.leaf = leaf;
  Decoder(data).get_bytes(block.data.bytes);
}

}  // namespace sealbench::oram
