#include "runtimes/host/io_queue.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace sealbench {

IoQueue::IoQueue() {
  if (::syscall(SYS_io_setup, kDepth, &context_) != 0) context_ = 0;
}

IoQueue::~IoQueue() {
  if (context_ != 0) ::syscall(SYS_io_destroy, context_);
}

bool IoQueue::move(uint16_t opcode, int fd, std::span<const Extent> extents,
                   uintptr_t buffer) const {
  if (context_ == 0) return false;
  std::array<iocb, kDepth> requests;
  std::array<iocb*, kDepth> pointers;
  while (!extents.empty()) {
    const size_t count = std::min(extents.size(), kDepth);
    for (size_t i = 0; i < count; ++i) {
      iocb& request = requests[i] = {};
      request.aio_lio_opcode = opcode;
      request.aio_fildes = static_cast<uint32_t>(fd);
      request.aio_buf = buffer;
      request.aio_data = request.aio_nbytes = extents[i].blocks * kBlockBytes;
      request.aio_offset = static_cast<int64_t>(extents[i].first.value * kBlockBytes);
      buffer += request.aio_nbytes;
      pointers[i] = &request;
    }
    if (!complete({pointers.data(), count})) return false;
    extents = extents.subspan(count);
  }
  return true;
}

bool IoQueue::complete(std::span<iocb*> requests) const {
  long in_flight = ::syscall(SYS_io_submit, context_, requests.size(), requests.data());
  bool whole = in_flight == static_cast<long>(requests.size());
  std::array<io_event, kDepth> events;
  while (in_flight > 0) {
    const long ended =
        ::syscall(SYS_io_getevents, context_, in_flight, in_flight, events.data(), nullptr);
    if (ended < 0 && errno == EINTR) continue;
    if (ended < 0) std::abort();  // The disk could still write to the buffer after we returned.
    whole &= std::all_of(events.begin(), events.begin() + ended, [](const io_event& event) {
      return event.res == static_cast<int64_t>(event.data);
    });
    in_flight -= ended;
  }
  return whole;
}

}  // namespace sealbench
