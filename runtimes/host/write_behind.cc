#include "runtimes/host/write_behind.h"

#include <cerrno>
#include <cstring>

namespace sealbench {

WriteBehind::WriteBehind(std::unique_ptr<HostPort> below)
    : below_(std::move(below)), writer_([this] { write_until_stopped(); }) {}

WriteBehind::~WriteBehind() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  writer_.join();
}

int64_t WriteBehind::write(std::span<const Extent> extents, const uint8_t* from, IoLabel label) {
  if (const int64_t failure = wait_until_at_most(kWaiting - 1); failure != 0) return failure;
  const uint64_t blocks = total_blocks(extents);
  if (blocks == 0) return 0;
  Write& next = writes_[accepted_ % kWaiting];
  next.extents.assign(extents.begin(), extents.end());
  next.label = label;
  if (next.blocks.size() < blocks) next.blocks.resize(blocks);
  std::memcpy(next.blocks.data(), from, blocks * kBlockBytes);
  {
    const std::scoped_lock lock(mutex_);
    ++accepted_;
  }
  changed_.notify_all();
  return static_cast<int64_t>(blocks * kBlockBytes);
}

int64_t WriteBehind::read(std::span<const Extent> extents, uint8_t* into, IoLabel label) {
  const int64_t failure = settle();
  return failure != 0 ? failure : below_->read(extents, into, label);
}

int64_t WriteBehind::discard(Extent extent) {
  const int64_t failure = settle();
  return failure != 0 ? failure : below_->discard(extent);
}

int64_t WriteBehind::sync() {
  const int64_t failure = settle();
  return failure != 0 ? failure : below_->sync();
}

int64_t WriteBehind::resize(uint64_t blocks) {
  const int64_t failure = settle();
  return failure != 0 ? failure : below_->resize(blocks);
}

int64_t WriteBehind::size() {
  const int64_t failure = settle();
  return failure != 0 ? failure : below_->size();
}

int64_t WriteBehind::wait_until_at_most(size_t waiting) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return accepted_ - written_ <= waiting; });
  return failure_;
}

void WriteBehind::write_until_stopped() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || written_ != accepted_; });
    if (written_ == accepted_) return;
    if (failure_ == 0) {
      const Write& next = writes_[written_ % kWaiting];
      lock.unlock();
      const int64_t reply = below_->write(
          next.extents, reinterpret_cast<const uint8_t*>(next.blocks.data()), next.label);
      lock.lock();
      if (reply != static_cast<int64_t>(total_blocks(next.extents) * kBlockBytes)) {
        failure_ = reply < 0 ? reply : -EIO;
      }
    }
    ++written_;
    changed_.notify_all();
  }
}

}  // namespace sealbench
