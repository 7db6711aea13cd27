#include "designs/oram/layout.h"

#include "designs/oram/checkpoint.h"
#include "enclave-common/root_store.h"

namespace sealbench::oram {
namespace {

constexpr uint64_t kGiB = kKiB * kMiB;
// The largest file of ext4. Below it, addresses and leaves also fit their four bytes.
constexpr uint64_t kMaxImageBytes = 16 * kKiB * kGiB;
// The pointers to a block in memory, its label and the allocator's share.
constexpr uint64_t kHeldBlockBytes = kBlockBytes + 64;
// A tree's key schedule, lists and other small objects.
constexpr uint64_t kTreeBytes = 8 * kKiB;

// Circuit ORAM has a leaf for each block, and Path ORAM one for every two.
size_t height_for(uint64_t blocks, bool circuit) {
  size_t height = 0;
  while ((uint64_t{circuit ? 1U : 2U} << height) < blocks) ++height;
  return height;
}

}  // namespace

Layout::Layout(uint64_t capacity_blocks, const Options& options) {
  uint64_t checkpoint_bytes = 0;
  for (uint64_t blocks = capacity_blocks;; blocks = ceil_div(blocks, kPositionsPerBlock)) {
    const TreeShape tree{.blocks = blocks,
                         .height = height_for(blocks, options.is("scheme", "circuit")),
                         .stash_blocks = std::min(blocks, options.number("stash")),
                         .first = {}};
    trees.push_back(tree);
    checkpoint_bytes += Seal::kEncodedBytes + tree.side_map_bytes() +
                        tree.stash_blocks * (kLabelBytes + kBlockBytes);
    if (blocks <= options.number("top_entries")) break;
  }
  checkpoint_blocks = ceil_div(checkpoint_bytes + top_map_bytes(), kCheckpointBytesPerBlock);

  Hba next = checkpoint_place(1) + checkpoint_blocks;
  for (TreeShape& tree : trees) {
    tree.first = next;
    next = next + 2 * tree.buckets() * kBucketBlocks;
  }
  image_blocks = next.value;
  if (image_blocks * kBlockBytes >= kMaxImageBytes) {
    throw Error(ErrorKind::kUsage,
                "oram needs at least " + format_size(image_blocks * kBlockBytes / kGiB * kGiB) +
                    " of host disk for " + format_size(capacity_blocks * kBlockBytes) +
                    ", and its image must stay under " + format_size(kMaxImageBytes));
  }
}

Hba Layout::checkpoint_place(uint64_t sequence) const {
  return kFirstDesignBlock + RootStore::kBlocks + sequence % 2 * checkpoint_blocks;
}

uint64_t Layout::trusted_bytes() const {
  // The trees take turns with one path, sealed and open, and one open bucket.
  const uint64_t levels = trees.front().levels();
  uint64_t bytes = top_map_bytes() + (levels + 1) * kBucketBlocks * kBlockBytes +
                   (levels * kBucketSlots + 2) * kHeldBlockBytes;
  for (const TreeShape& tree : trees) {
    bytes += kTreeBytes + 2 * tree.side_map_bytes() + tree.stash_blocks * kHeldBlockBytes;
  }
  return bytes;
}

}  // namespace sealbench::oram
