// The client's state, as a stream of bytes whose length follows from the layout alone.
//
// Each block is a record bound to its place, under a key that only this checkpoint uses and that
// the root keeps, so no block of another checkpoint passes for it.
#pragma once

#include "enclave-common/batch_io.h"

namespace sealbench::oram {

constexpr size_t kCheckpointBytesPerBlock = kBlockBytes - Crypto::kRecordOverheadBytes;

class CheckpointWriter {
 public:
  CheckpointWriter(World& world, Hba first, const Key& key);

  void put(ByteView bytes);
  // Returns the place after the last block.
  Hba finish();

 private:
  void seal_block();

  World& world_;
  Hba next_;
  Key key_;
  BatchWriter writer_;
  std::array<uint8_t, kCheckpointBytesPerBlock> block_{};
  size_t used_ = 0;
};

class CheckpointReader {
 public:
  CheckpointReader(World& world, Hba first, const Key& key);

  void get(ByteSpan bytes);

 private:
  void open_block();

  World& world_;
  Hba next_;
  Key key_;
  std::array<uint8_t, kCheckpointBytesPerBlock> block_{};
  size_t used_ = kCheckpointBytesPerBlock;
};

}  // namespace sealbench::oram
