#include "designs/mht-inplace/node_states.h"

#include "enclave-common/codec.h"

namespace sealbench::mht {
namespace {

constexpr uint64_t kBudgetDivisor = 32;

std::array<uint8_t, 8> binding(uint64_t page_number) { return encoded_uint<8>(page_number); }

}  // namespace

size_t NodeStates::cache_pages(const MemoryBudget& budget, uint64_t nodes) {
  return std::clamp<uint64_t>(budget.total_bytes() / kBudgetDivisor / Cache::kEntryBytes, 1,
                              blocks_for(nodes));
}

uint64_t NodeStates::memory_bytes(const MemoryBudget& budget, uint64_t nodes) {
  return cache_pages(budget, nodes) * Cache::kEntryBytes;
}

NodeStates::NodeStates(World& world, Hba first, uint64_t nodes)
    : world_(world),
      first_(first),
      cache_pages_(cache_pages(world.budget, nodes)),
      cache_(world.counters, "node_state") {}

NodeStates::State NodeStates::get(uint64_t node) {
  const uint8_t byte = page_of(node).value[node % kPageNodes / kNodesPerByte];
  return static_cast<State>(byte >> (node % kNodesPerByte * 2) & 3);
}

void NodeStates::set(uint64_t node, State state) {
  Cache::Entry& page = page_of(node);
  uint8_t& byte = page.value[node % kPageNodes / kNodesPerByte];
  const uint64_t shift = node % kNodesPerByte * 2;
  byte = static_cast<uint8_t>((byte & ~(3U << shift)) | static_cast<unsigned>(state) << shift);
  cache_.mark_dirty(page);
}

void NodeStates::clear() {
  cache_.erase_range(0, UINT64_MAX);
  spill_key_.reset();
}

NodeStates::Cache::Entry& NodeStates::page_of(uint64_t node) {
  const uint64_t number = node / kPageNodes;
  if (Cache::Entry* cached = cache_.find(number)) return *cached;
  cache_.shrink_to(cache_pages_ - 1, [this](const Cache::Entry& victim) { spill(victim); });
  return cache_.insert_loaded(number, [&](Page& page) { load(number, page); });
}

void NodeStates::load(uint64_t number, Page& page) {
  if (spill_key_) {
    Sealed sealed;
    world_.disk.read(first_ + number, {&sealed, 1}, IoLabel::kJournal);
    if (world_.crypto.open_record(*spill_key_, binding(number), sealed.bytes, page,
                                  "node state tag")) {
      return;
    }
  }
  page = {};
}

void NodeStates::spill(const Cache::Entry& entry) {
  if (!spill_key_) spill_key_ = world_.crypto.secrets().next<Key>();
  Sealed sealed;
  world_.crypto.seal_record(*spill_key_, binding(entry.key()), entry.value, sealed.bytes);
  world_.disk.write(first_ + entry.key(), {&sealed, 1}, IoLabel::kJournal);
}

}  // namespace sealbench::mht
