#include "runtimes/worker/work_recorder.h"

#include "enclave-common/codec.h"

namespace sealbench {
namespace {

template <size_t kBytes>
void append_uint(std::string& to, uint64_t value) {
  to += text_of(encoded_uint<kBytes>(value));
}

}  // namespace

Message WorkRecorder::run(const Message& command, Runtime& runtime,
                          const std::function<Message()>& run_timed) {
  catch_up();
  if (!command.has("record_work")) return run_timed();
  if (Message started = runtime.command(Message().add("op", "start-work-log"));
      started.has("error")) {
    return started;
  }
  Message reply = run_timed();
  Message log = runtime.command(Message().add("op", "finish-work-log"));
  if (reply.has("error")) return reply;
  if (log.has("error")) return log;
  report(log.text("log"), reply);
  return reply;
}

void WorkRecorder::catch_up() {
  for (const RecordingFilter::Entry& entry : filter_.take()) classify(entry);
}

void WorkRecorder::report(std::string_view log, Message& to) {
  const RecordingFilter::Entries entries = filter_.take();
  auto next = entries.begin();
  std::string kinds;
  std::string new_kinds;
  std::string new_host_io;
  while (!log.empty()) {
    Kind kind{WorkLog::take_request(log), {}};
    for (uint64_t calls = kind.first[static_cast<size_t>(Work::kHostCalls)]; calls != 0; --calls) {
      ensure(next != entries.end(), "the host saw every call that the design made");
      ++kind.second[classify(*next++)];
      while (next != entries.end() && !next->starts_call) ++kind.second[classify(*next++)];
    }
    const auto [known, is_new] = numbers_.try_emplace(std::move(kind), numbers_.size());
    append_uint<4>(kinds, known->second);
    if (!is_new) continue;
    for (const uint64_t amount : known->first.first) append_uint<8>(new_kinds, amount);
    for (const auto& [io, count] : known->first.second) {
      for (const uint64_t field : {known->second, io[0], io[1], io[2], count}) {
        append_uint<8>(new_host_io, field);
      }
    }
  }
  ensure(next == entries.end(), "every host call belongs to a request");
  to.add("work_kinds", std::move(kinds)).add("new_kinds", std::move(new_kinds));
  to.add("new_host_io", std::move(new_host_io));
}

WorkRecorder::HostIo WorkRecorder::classify(const RecordingFilter::Entry& entry) {
  using Call = RecordingFilter::Call;
  const auto call = static_cast<uint64_t>(entry.call);
  const Extent extent = entry.extent;
  if (entry.call == Call::kSync) {
    const uint64_t traits = std::exchange(unsynced_allocation_, false) ? kHole : 0;
    return {call, traits, std::exchange(unsynced_blocks_, 0)};
  }
  const uint64_t stored_before = stored_.size();
  if (entry.call == Call::kDiscard) {
    stored_.erase(extent);
    unsynced_allocation_ |= stored_.size() != stored_before;
    return {call, 0, extent.blocks};
  }
  if (extent.blocks == 0) return {call, 0, 0};

  uint64_t traits = entry.starts_call ? 0 : kQueued;
  if (extent.first == head_) {
    traits |= kSequential;
  } else if (extent.first > head_ && extent.first - head_ <= kNearBlocks) {
    traits |= kNear;
  }
  head_ = extent.first + extent.blocks;
  if (entry.call == Call::kRead) {
    if (!stored_.overlaps(extent)) traits |= kHole;
  } else {
    stored_.insert(extent);
    unsynced_blocks_ += extent.blocks;
    if (stored_.size() != stored_before) {
      traits |= kHole;
      unsynced_allocation_ = true;
    }
  }
  return {call, traits, extent.blocks};
}

}  // namespace sealbench
