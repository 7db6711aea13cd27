#include "runtimes/host/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include <cstring>
#include <memory>
#include <vector>

#include "enclave-common/block.h"

namespace sealbench {

void keep_freed_memory() {
#ifdef M_TRIM_THRESHOLD
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_THRESHOLD, 32 * kMiB);
#endif
}

void prefault_heap([[maybe_unused]] uint64_t bytes) {
#ifdef M_TRIM_THRESHOLD
  keep_freed_memory();
  std::vector<std::unique_ptr<Sealed[]>> pieces(ceil_div(bytes, kMiB));
  for (std::unique_ptr<Sealed[]>& piece : pieces) {
    piece.reset(new Sealed[kMiB / kBlockBytes]);
#ifdef MADV_POPULATE_WRITE
    // One call in place of a fault for each page, since Linux 5.14.
    if (madvise(piece.get(), kMiB, MADV_POPULATE_WRITE) == 0) continue;
#endif
    std::memset(piece.get(), 1, kMiB);
  }
#endif
}

}  // namespace sealbench
