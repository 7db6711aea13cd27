#include "designs/log-structured/segment_buffer.h"

#include "enclave-common/batch_io.h"

namespace sealbench::lsm {

SegmentBuffer::SegmentBuffer(World& world, size_t max_blocks)
    : world_(world), max_blocks_(max_blocks), blocks_(max_blocks + 1) {
  places_.reserve(max_blocks);
  extents_.reserve(max_blocks);
}

bool SegmentBuffer::accepts(Hba place) const {
  return places_.empty() || (places_.size() < max_blocks_ && places_.back() < place);
}

Seal SegmentBuffer::stage(const Plain& block) {
  staged_ = places_.size();
  return world_.crypto.seal_block(block, blocks_[staged_]);
}

void SegmentBuffer::append(Hba place) {
  ensure(accepts(place), "the buffer has room and stays in order");
  // The buffer may have been written out since the block was staged.
  if (staged_ != places_.size()) blocks_[places_.size()] = blocks_[staged_];
  places_.push_back(place);
}

void SegmentBuffer::replace(Hba place) { *find(place) = blocks_[staged_]; }

Sealed* SegmentBuffer::find(Hba place) {
  const auto found = std::lower_bound(places_.begin(), places_.end(), place);
  if (found == places_.end() || *found != place) return nullptr;
  return &blocks_[static_cast<size_t>(found - places_.begin())];
}

void SegmentBuffer::write_out(IoLabel label) {
  if (places_.empty()) return;
  extents_.clear();
  for (const Hba place : places_) append_place(extents_, place);
  world_.disk.write(extents_, {blocks_.data(), places_.size()}, label);
  places_.clear();
}

}  // namespace sealbench::lsm
