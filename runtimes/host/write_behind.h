#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "enclave-common/host_port.h"

namespace sealbench {

// A host that takes a copy of each write and answers at once, while a thread of its own does the
// writing. Writes reach the disk one call at a time and in order, and every other call waits for
// them. Once a write has failed, every call fails: the design was told that it had succeeded.
class WriteBehind final : public HostPort {
 public:
  explicit WriteBehind(std::unique_ptr<HostPort> below);
  ~WriteBehind() override;
  WriteBehind(const WriteBehind&) = delete;
  WriteBehind& operator=(const WriteBehind&) = delete;

  int64_t read(std::span<const Extent> extents, uint8_t* into, IoLabel label) override;
  int64_t write(std::span<const Extent> extents, const uint8_t* from, IoLabel label) override;
  int64_t discard(Extent extent) override;
  int64_t sync() override;
  int64_t resize(uint64_t blocks) override;
  int64_t size() override;

  // Returns once no write is waiting: zero, or the failure.
  int64_t settle() { return wait_until_at_most(0); }

 private:
  struct Write {
    std::vector<Extent> extents;
    std::vector<Sealed> blocks;  // It only grows.
    IoLabel label = IoLabel::kData;
  };
  // One at the disk, and the next ready for it.
  static constexpr size_t kWaiting = 2;

  int64_t wait_until_at_most(size_t waiting);
  void write_until_stopped();

  std::unique_ptr<HostPort> below_;
  std::array<Write, kWaiting> writes_;
  std::mutex mutex_;  // For the next four.
  uint64_t accepted_ = 0;
  uint64_t written_ = 0;
  int64_t failure_ = 0;
  bool stopping_ = false;
  std::condition_variable changed_;
  std::thread writer_;
};

}  // namespace sealbench
