#include "designs/chunked/chunk_store.h"

#include "enclave-common/codec.h"

namespace sealbench::chunked {
namespace {

size_t entry_offset(uint64_t chunk) { return chunk % kFilenodeChunks * kEntryBytes; }

}  // namespace

ChunkStore::ChunkStore(World& world, const Layout& layout, size_t cache_objects)
    : world_(world),
      layout_(layout),
      metadata_(world, layout, cache_objects),
      aead_(world.crypto.make_aead({})),
      buffer_(layout.chunk_blocks()),
      chunk_reads_(world.counters["chunk_reads"]),
      chunk_writes_(world.counters["chunk_writes"]) {}

ByteView ChunkStore::read(uint64_t chunk) {
  const Seal seal = seal_of(chunk);
  const Hba place = layout_.chunk_place(chunk);
  const size_t blocks = layout_.blocks_in(chunk);
  world_.disk.read(place, {buffer_.data(), blocks}, IoLabel::kData);
  ++chunk_reads_;
  // In place, which leaves a chunk more for the cache. A write replaces all that it sends.
  const ByteSpan bytes = buffer_bytes(blocks);
  aead_.set_key(seal.key);
  if (!aead_.open(Nonce{}, {}, bytes, seal.tag, bytes, "large chunk tag"))
    throw_forged("the chunk", place);
  return bytes;
}

void ChunkStore::write(uint64_t chunk, std::span<const Plain> blocks) {
  Encoder entry(entry_to_change(chunk));
  const auto key = world_.crypto.secrets().next<Key>();
  const ByteView bytes(reinterpret_cast<const uint8_t*>(blocks.data()), blocks.size_bytes());
  aead_.set_key(key);
  entry.put_bytes(key);
  entry.put_bytes(aead_.seal(Nonce{}, {}, bytes, buffer_bytes(blocks.size())));
  world_.disk.write(layout_.chunk_place(chunk), {buffer_.data(), blocks.size()}, IoLabel::kData);
  ++chunk_writes_;
}

void ChunkStore::drop(uint64_t first_chunk, uint64_t chunks) {
  for (uint64_t chunk = first_chunk; chunk < first_chunk + chunks; ++chunk) {
    const uint64_t index = chunk / kFilenodeChunks;
    if (changed_index_ != index && metadata_.find({0, index}) == nullptr) {
      chunk = (index + 1) * kFilenodeChunks - 1;
    } else if (holds(chunk)) {
      std::fill_n(entry_to_change(chunk).begin(), kEntryBytes, 0);
    }
  }
}

void ChunkStore::settle() {
  if (changed_index_) metadata_.store({0, *changed_index_}, changed_);
  changed_index_.reset();
}

Seal ChunkStore::seal_of(uint64_t chunk) {
  const uint64_t index = chunk / kFilenodeChunks;
  const Object* filenode = changed_index_ == index ? &changed_ : metadata_.find({0, index});
  if (filenode == nullptr) return {};
  Decoder entry(ByteView(*filenode).subspan(entry_offset(chunk)));
  return Seal::decode(entry);
}

ByteSpan ChunkStore::entry_to_change(uint64_t chunk) {
  if (const uint64_t index = chunk / kFilenodeChunks; changed_index_ != index) {
    settle();
    const Object* stored = metadata_.find({0, index});
    changed_ = stored != nullptr ? *stored : Object{};
    changed_index_ = index;
  }
  return ByteSpan(changed_).subspan(entry_offset(chunk), kEntryBytes);
}

ByteSpan ChunkStore::buffer_bytes(size_t blocks) {
  return {reinterpret_cast<uint8_t*>(buffer_.data()), blocks * kBlockBytes};
}

}  // namespace sealbench::chunked
