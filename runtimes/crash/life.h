// A device from one crash to the next: its requests, and every point at which it could have died.
#pragma once

#include "enclave-common/volume.h"
#include "runtimes/crash/oracle.h"
#include "runtimes/crash/tape.h"

namespace sealbench::crash {

// What a device is mounted with, in every life.
struct Setup {
  MountSettings settings;
  uint64_t capacity_blocks = 0;
  uint64_t secret = 0;  // From entropy. All of the device's keys follow from it.
  CryptoProvider provider;
};

struct Step {
  // kOpen follows a close, and kRecover a crash. kObserve ends the reading of a recovered device.
  enum class Kind : uint8_t {
    kFormat,
    kOpen,
    kRecover,
    kObserve,
    kRead,
    kWrite,
    kRefusedWrite,
    kTrim,
    kFlush,
    kIdle,
    kClose,
  };

  std::string describe() const;

  Kind kind;
  uint64_t first = 0;
  uint64_t blocks = 0;
  Version version = 0;
};

struct Point {
  Moment moment;
  Call next_call = Call::kNone;  // Of the same step.
  size_t step = 0;
  bool acknowledged = false;  // The step has returned.
};

// Any request throws what the design throws.
class Life {
 public:
  // A life that begins with `format`.
  explicit Life(const Setup& setup);
  // One that begins with `recover`.
  Life(const Life& previous, Image image, std::span<const BlockWrite> unsynced, Oracle oracle);
  Life(const Life&) = delete;
  Life& operator=(const Life&) = delete;

  void format() { mount(Step::Kind::kFormat); }
  void recover() { mount(Step::Kind::kRecover); }
  // Reads every block.
  Verdict inspect();

  void read(uint64_t first, uint64_t blocks);
  // False if the device refused it.
  bool write(uint64_t first, uint64_t blocks);
  void trim(uint64_t first, uint64_t blocks);
  void flush();
  void idle();
  void close();
  void open() { mount(Step::Kind::kOpen); }
  // Drops the device with no flush, and adds up its counters.
  void unmount();

  const Tape& tape() const { return tape_; }
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Point>& points() const { return points_; }
  const std::map<std::string, uint64_t>& counters() const { return counters_; }
  Oracle oracle_at(const Point& point) const;

 private:
  Life(const Setup& setup, uint64_t earlier_lives, Tape tape, Oracle oracle);

  void mount(Step::Kind kind);
  Versions versions(uint64_t first, uint64_t blocks);
  template <typename Action>
  void perform(const Step& step, Action action);
  void tell(Oracle& oracle, const Step& step, bool acknowledged) const;

  const Setup& setup_;
  uint64_t earlier_lives_;
  Tape tape_;
  Platform platform_;
  Oracle first_oracle_;
  Oracle oracle_;
  Versions observed_;
  std::vector<Step> steps_;
  std::vector<Point> points_;
  std::map<std::string, uint64_t> counters_;
  std::unique_ptr<Volume> volume_;  // Last, so that it goes before what it refers to.
};

}  // namespace sealbench::crash
