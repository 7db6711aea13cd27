#pragma once

#include <functional>
#include <map>

#include "enclave-common/work_log.h"
#include "runtimes/host/block_set.h"
#include "runtimes/host/recording_filter.h"
#include "runtimes/worker/runtime.h"

namespace sealbench {

// Joins the trusted side's work log with the host's requests, after the clock has stopped.
// Requests that did the same work are of one kind, and each kind is reported once.
class WorkRecorder {
 public:
  // The filter must have been started before the image was formatted.
  explicit WorkRecorder(RecordingFilter& filter) : filter_(filter) {}

  // The command "run". If it has the field `record_work`, the reply gains:
  //
  //   work_kinds   the kind of each request (4 bytes), numbered in order of first appearance
  //   new_kinds    the WorkAmounts of each kind that is new (8 bytes each)
  //   new_host_io  for those kinds, rows of kind, call, traits, blocks and count (8 bytes each)
  Message run(const Message& command, Runtime& runtime, const std::function<Message()>& run_timed);

 private:
  // harness/sealbench/model/record.py has the same values.
  enum Trait : uint8_t {
    kSequential = 1,  // It starts where the read or write before it ended.
    kNear = 2,        // It starts at most kNearBlocks after that.
    kQueued = 4,      // It is not the first of its batch.
    // A read of holes only, a write into a hole, or a sync after such a write or a discard.
    kHole = 8,
  };
  static constexpr uint64_t kNearBlocks = 64;
  // Call, traits and blocks. A sync's blocks are those written since the one before.
  using HostIo = std::array<uint64_t, 3>;
  using Kind = std::pair<WorkAmounts, std::map<HostIo, uint64_t>>;

  HostIo classify(const RecordingFilter::Entry& entry);
  // Follows the image's state through I/O that belongs to no recorded request.
  void catch_up();
  void report(std::string_view log, Message& to);

  RecordingFilter& filter_;
  std::map<Kind, uint64_t> numbers_;
  BlockSet stored_;
  Hba head_;
  uint64_t unsynced_blocks_ = 0;
  bool unsynced_allocation_ = false;
};

}  // namespace sealbench
