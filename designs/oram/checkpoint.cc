#include "designs/oram/checkpoint.h"

namespace sealbench::oram {
namespace {

std::array<uint8_t, 8> binding(Hba place) { return encoded_uint<8>(place.value); }

}  // namespace

CheckpointWriter::CheckpointWriter(World& world, Hba first, const Key& key)
    : world_(world), next_(first), key_(key), writer_(world, world.budget.batch_blocks()) {}

void CheckpointWriter::put(ByteView bytes) {
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), block_.size() - used_);
    std::memcpy(&block_[used_], bytes.data(), count);
    bytes = bytes.subspan(count);
    used_ += count;
    if (used_ == block_.size()) seal_block();
  }
}

Hba CheckpointWriter::finish() {
  if (used_ != 0) seal_block();
  writer_.submit();
  return next_;
}

void CheckpointWriter::seal_block() {
  Sealed& sealed = writer_.stage(next_, IoLabel::kCheckpoint);
  world_.crypto.seal_record(key_, binding(next_), block_, sealed.bytes);
  next_ = next_ + 1;
  used_ = 0;
}

CheckpointReader::CheckpointReader(World& world, Hba first, const Key& key)
    : world_(world), next_(first), key_(key) {}

void CheckpointReader::get(ByteSpan bytes) {
  while (!bytes.empty()) {
    if (used_ == block_.size()) open_block();
    const size_t count = std::min(bytes.size(), block_.size() - used_);
    std::memcpy(bytes.data(), &block_[used_], count);
    bytes = bytes.subspan(count);
    used_ += count;
  }
}

void CheckpointReader::open_block() {
  Sealed sealed;
  world_.disk.read(next_, {&sealed, 1}, IoLabel::kCheckpoint);
  if (!world_.crypto.open_record(key_, binding(next_), sealed.bytes, block_, "checkpoint tag")) {
    throw_forged("the checkpoint", next_);
  }
  next_ = next_ + 1;
  used_ = 0;
}

}  // namespace sealbench::oram
