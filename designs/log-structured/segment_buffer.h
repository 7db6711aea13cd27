#pragma once

#include <vector>

#include "enclave-common/world.h"

namespace sealbench::lsm {

// Data blocks on their way to the log, already sealed and in ascending order of place.
class SegmentBuffer {
 public:
  SegmentBuffer(World& world, size_t max_blocks);

  bool accepts(Hba place) const;
  // Seals a block beside the buffered ones. `append` or `replace` then says what becomes of it.
  Seal stage(const Plain& block);
  void append(Hba place);
  void replace(Hba place);
  // Null unless the block at `place` is still here.
  Sealed* find(Hba place);
  void write_out(IoLabel label);

 private:
  World& world_;
  size_t max_blocks_;
  std::vector<Sealed> blocks_;  // One more, for staging.
  size_t staged_ = 0;
  std::vector<Hba> places_;
  std::vector<Extent> extents_;
};

}  // namespace sealbench::lsm
