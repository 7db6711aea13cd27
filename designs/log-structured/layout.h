// Where SwornDisk's regions lie. It follows from the capacity and the format-time options alone.
#pragma once

#include "enclave-common/block.h"
#include "enclave-common/options.h"

namespace sealbench::lsm {

struct Layout {
  Layout(uint64_t capacity_blocks, const Options& options);

  uint64_t data_blocks() const { return data_segments * segment_blocks; }
  uint64_t end() const { return data.value + data_blocks(); }

  uint64_t segment_blocks;
  uint64_t data_segments;

  uint64_t index_segment_blocks;  // A BIT takes one index segment.
  uint64_t bit_records;           // The most that one BIT holds.
  uint64_t max_bits;              // A tree with more is merged whole, which bounds the region.
  uint64_t index_segments;

  uint64_t checkpoint_interval_blocks;  // Of journal.
  uint64_t journal_blocks;
  uint64_t pack_blocks;
  uint64_t rit_pages;

  // In disk order, after the two superblocks. The first three are the checkpoint region.
  Hba roots;
  Hba packs;
  Hba rit;
  Hba journal;
  Hba index;
  Hba data;
};

}  // namespace sealbench::lsm
