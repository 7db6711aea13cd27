#include "designs/log-structured/reverse_index.h"

namespace sealbench::lsm {

ReverseIndex::ReverseIndex(World& world, const Layout& layout, size_t cache_pages)
    : world_(world), layout_(layout), cache_pages_(cache_pages), cache_(world.counters, "rit") {}

Lba ReverseIndex::get(Hba place) {
  return {load_uint<kAddressBytes>(entry_of(page_of(place), place))};
}

void ReverseIndex::set(Hba place, Lba lba) {
  Cache::Entry& page = page_of(place);
  store_uint<kAddressBytes>(entry_of(page, place), lba.value);
  cache_.mark_dirty(page);
}

void ReverseIndex::store(PackWriter& pack) {
  for (Cache::Entry* page : cache_.dirty_entries()) write_page(*page);
  pack.put_uint(pages_.size());
  for (size_t page = 0; page < pages_.size(); ++page) {
    pack.put<kEncodedBytesPerPage>([&](Encoder& out) {
      out.put_uint<1>(pages_[page].slot);
      pages_[page].seal.encode(out);
    });
  }
}

void ReverseIndex::load(PackReader& pack) {
  const uint64_t pages = pack.get_uint();
  expect_well_formed(pages <= layout_.rit_pages, "the RIT fits its region");
  for (uint64_t left = pages; left > 0; --left) {
    pages_.push_back(pack.get<kEncodedBytesPerPage>([](Decoder& in) {
      Page page;
      page.slot = static_cast<uint8_t>(in.get_uint<1>());
      page.seal = Seal::decode(in);
      return page;
    }));
  }
}

void ReverseIndex::checkpointed() {
  for (size_t page = 0; page < pages_.size(); ++page) pages_[page].written_since_checkpoint = false;
}

Hba ReverseIndex::place_of(uint64_t page) const {
  return layout_.rit + ((pages_[page].slot - 1U) * layout_.rit_pages + page);
}

ReverseIndex::Cache::Entry& ReverseIndex::page_of(Hba place) {
  const uint64_t page = (place - layout_.data) / kPageEntries;
  if (Cache::Entry* cached = cache_.find(page)) return *cached;
  cache_.shrink_to(cache_pages_ - 1, [this](Cache::Entry& victim) { write_page(victim); });
  pages_.grow_to(page + 1);
  return cache_.insert_loaded(page, [&](Plain& block) {
    if (pages_[page].slot == 0) {
      block = {};
    } else {
      read_sealed(world_, {place_of(page), pages_[page].seal}, block, IoLabel::kCheckpoint,
                  "the RIT page");
    }
  });
}

uint8_t* ReverseIndex::entry_of(Cache::Entry& page, Hba place) const {
  return &page.value.bytes[(place - layout_.data) % kPageEntries * kAddressBytes];
}

void ReverseIndex::write_page(Cache::Entry& page) {
  Page& state = pages_[page.key()];
  if (!state.written_since_checkpoint) state.slot = state.slot == 1 ? 2 : 1;
  state.written_since_checkpoint = true;
  state.seal = write_sealed(world_, place_of(page.key()), page.value, IoLabel::kCheckpoint).seal;
  cache_.mark_clean(page);
}

}  // namespace sealbench::lsm
