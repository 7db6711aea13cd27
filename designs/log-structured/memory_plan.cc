#include "designs/log-structured/memory_plan.h"

#include "designs/log-structured/lsm_tree.h"
#include "designs/log-structured/memtable.h"
#include "enclave-common/batch_io.h"

namespace sealbench::lsm {

MemoryPlan::MemoryPlan(const World& world, const Layout& layout)
    : budget_(world.budget), chosen_cache_(world.options.size("cache")) {
  const uint64_t total = budget_.total_bytes();
  buffer_blocks = std::clamp<uint64_t>(total / 8 / kBlockBytes, 8, layout.segment_blocks);
  read_ahead_blocks = std::clamp<uint64_t>(total / kMiB, 1, 16);

  constexpr uint64_t kEntryBytes = LruCache<Plain>::kEntryBytes;
  const uint64_t merged_runs =
      world.options.number("level0_runs") + LsmTree::kOverdueRuns + LsmTree::kLevels;
  // The batches are for reading, cleaning, the journal, and a BIT or a pack. The last term is the
  // nodes of a BIT being built, a staged block, a list of victims, and table growth between two
  // resizes.
  fixed_bytes_ = buffer_blocks * (kBlockBytes + 32) +
                 4 * budget_.batch_blocks() * kBatchBytesPerBlock +
                 merged_runs * (read_ahead_blocks + 1) * kEntryBytes +
                 (kRitCachePages + 1) * kEntryBytes + 8 * kBlockBytes;

  const uint64_t flexible = budget_.left_after(
      fixed_bytes_ +
      chosen_cache_.value_or(kMinCacheNodes * kBlockBytes) / kBlockBytes * kEntryBytes +
      Memtable::bytes_for(Memtable::kMinRecords));
  const uint64_t memtable_bytes = world.options.size("memtable").value_or(flexible * 3 / 8);
  memtable_records = std::clamp<uint64_t>(memtable_bytes / Memtable::kBytesPerRecord,
                                          Memtable::kMinRecords, Memtable::kMaxRecords);
  lookaside_bytes = world.options.size("lookaside").value_or(flexible / 16);
  fixed_bytes_ += Memtable::bytes_for(memtable_records) + lookaside_bytes;
  cache_nodes(0);
}

size_t MemoryPlan::cache_nodes(uint64_t table_bytes) const {
  return budget_.cache_entries(fixed_bytes_ + table_bytes, LruCache<Plain>::kEntryBytes,
                               kMinCacheNodes, chosen_cache_);
}

}  // namespace sealbench::lsm
