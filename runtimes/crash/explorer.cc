#include "runtimes/crash/explorer.h"

#include <sys/time.h>

#include <fstream>

#include "runtimes/crash/episode.h"
#include "runtimes/host/heap.h"

namespace sealbench::crash {
namespace {

// CPU time, so that a busy machine is never taken for a hang. A design cannot block.
class Watchdog {
 public:
  explicit Watchdog(uint64_t patience_ms) { set(patience_ms); }
  ~Watchdog() { set(0); }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

 private:
  static void set(uint64_t ms) {
    itimerval timer{};
    timer.it_value = {static_cast<time_t>(ms / 1000), static_cast<suseconds_t>(ms % 1000 * 1000)};
    setitimer(ITIMER_PROF, &timer, nullptr);
  }
};

Message describe(const Verdict& verdict, bool kept_promise) {
  Message reply;
  reply.add("outcome", kOutcomeNames[static_cast<size_t>(verdict.outcome)]);
  reply.add("detail", verdict.detail).add("broken", uint64_t{!kept_promise});
  return reply;
}

}  // namespace

Explorer::Explorer(Platform platform) : platform_(std::move(platform)) {}
Explorer::~Explorer() = default;

Message Explorer::command(const Message& request) {
  const Watchdog watchdog(request.number("patience_ms"));
  return request.text("op") == "crash-record" ? record(request) : examine(request);
}

Message Explorer::record(const Message& request) {
  // Returning each device's memory to the kernel would cost more than examining it.
  keep_freed_memory();
  episode_.reset();
  const std::string& spec = request.text("spec");
  promise_ = DesignSpec::parse(spec).recovery();
  Episode::Narrator narrator;
  if (request.has("story_file")) {
    narrator = [path = request.text("story_file")](const std::string& story) {
      std::ofstream(path) << story;
    };
  }
  try {
    episode_ = std::make_unique<Episode>(platform_, spec, request.number("seed"),
                                         request.number("episode"), narrator);
  } catch (const WorkloadFailure& failure) {
    return describe(failure.verdict, false);
  }
  Message counters;
  for (const auto& [name, count] : episode_->counters()) counters.add(name, count);
  Message reply;
  reply.add("counters", counters.encode());
  return reply;
}

Message Explorer::examine(const Message& request) {
  if (!episode_) throw Error(ErrorKind::kUsage, "no episode has been recorded");
  const std::optional<Finding> found = episode_->examine(request.number("state"));
  if (!found) return {};
  Message reply = describe(found->verdict, found->verdict.keeps(promise_));
  reply.add("fingerprint", found->fingerprint).add("phase", found->phase);

  return reply;
}

}  // namespace sealbench::crash
