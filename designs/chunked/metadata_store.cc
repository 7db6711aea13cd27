#include "designs/chunked/metadata_store.h"

#include "enclave-common/codec.h"
#include "enclave-common/safeguards.h"

namespace sealbench::chunked {
namespace {

std::array<uint8_t, 8> binding(Hba place) {
  return encoded_uint<8>(switched_off("object place") ? 0 : place.value);
}

size_t byte_in_parent(ObjectId id) { return id.index % kDirnodeChildren / 8; }
uint8_t bit_in_parent(ObjectId id) { return static_cast<uint8_t>(1U << (id.index % 8)); }

}  // namespace

MetadataStore::MetadataStore(World& world, const Layout& layout, size_t cache_objects)
    : world_(world),
      layout_(layout),
      cache_objects_(cache_objects),
      key_(world.crypto.derive_key(world.volume_key, "metadata")),
      cache_(world.counters, "metadata") {
  if (world.formatting) {
    store(layout.supernode(), {});
  } else {
    find(layout.supernode());
  }
}

const Object* MetadataStore::find(ObjectId id) {
  const Hba place = layout_.object_place(id);
  if (const Cache::Entry* cached = cache_.find(place.value)) return &cached->value;
  if (!exists(id)) return nullptr;
  cache_.shrink_to(cache_objects_ - 1);
  const auto load = [&](Object& object) {
    Sealed sealed;
    world_.disk.read(place, {&sealed, 1}, IoLabel::kIndex);
    if (!world_.crypto.open_record(key_, binding(place), sealed.bytes, object, "object tag")) {
      throw_forged("the metadata object", place);
    }
  };
  return &cache_.insert_loaded(place.value, load).value;
}

void MetadataStore::store(ObjectId id, const Object& object) {
  const Hba place = layout_.object_place(id);
  Sealed sealed;
  world_.crypto.seal_record(key_, binding(place), object, sealed.bytes);
  world_.disk.write(place, {&sealed, 1}, IoLabel::kIndex);

  Cache::Entry* entry = cache_.peek(place.value);
  if (entry == nullptr) {
    if (!exists(id)) link(id);
    cache_.shrink_to(cache_objects_ - 1);
    entry = &cache_.insert(place.value);
  }
  entry->value = object;
}

bool MetadataStore::exists(ObjectId id) {
  if (id.level == layout_.supernode().level) return true;
  const Object* parent = find(id.parent());
  return parent != nullptr && ((*parent)[byte_in_parent(id)] & bit_in_parent(id)) != 0;
}

void MetadataStore::link(ObjectId id) {
  const Object* stored = find(id.parent());
  Object parent = stored != nullptr ? *stored : Object{};
  parent[byte_in_parent(id)] |= bit_in_parent(id);
  store(id.parent(), parent);
}

}  // namespace sealbench::chunked
