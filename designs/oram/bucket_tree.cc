#include "designs/oram/bucket_tree.h"

namespace sealbench::oram {
namespace {

uint8_t bit_of(uint64_t bucket) { return static_cast<uint8_t>(1U << (bucket % 8)); }

std::string counter_prefix(IoLabel label) { return label == IoLabel::kData ? "data" : "map"; }

}  // namespace

BucketTree::BucketTree(World& world, const TreeShape& shape, PathBuffer& buffer, IoLabel label)
    : world_(world),
      shape_(shape),
      buffer_(buffer),
      label_(label),
      aead_(world.crypto.make_aead({})),
      sides_(shape.side_map_bytes()),
      saved_sides_(sides_),
      children_(shape.levels()),
      extents_(shape.levels()),
      bucket_reads_(world.counters[counter_prefix(label) + "_bucket_reads"]),
      bucket_writes_(world.counters[counter_prefix(label) + "_bucket_writes"]) {}

Path BucketTree::read_path(uint32_t leaf) {
  // Buckets that were never written are fetched too, so that a new device is not flattered.
  locate(leaf);
  world_.disk.read(extents_, sealed_path(), label_);
  bucket_reads_ += shape_.levels();

  Path path{leaf, std::vector<Blocks>(shape_.levels())};
  for (size_t level = 0; level < shape_.levels(); ++level) {
    const Seal& seal = seal_of(leaf, level);
    children_[level] = {};
    if (all_zero(seal.key)) continue;
    aead_.set_key(seal.key);
    if (!aead_.open(Nonce{}, {}, sealed_bucket(level), seal.tag, buffer_.open_bucket,
                    "bucket tag")) {
      throw_forged("the bucket", extents_[level].first);
    }
    Decoder header(buffer_.open_bucket);
    for (Seal& child : children_[level]) child = Seal::decode(header);
    for (size_t slot = 0; slot < kBucketSlots; ++slot) {
      decode_slot(header, open_slot(slot), shape_.leaves(), path.buckets[level]);
    }
  }
  return path;
}

void BucketTree::write_path(const Path& path) {
  for (size_t level = shape_.levels(); level-- > 0;) {
    const Blocks& blocks = path.buckets[level];
    ensure(blocks.size() <= kBucketSlots, "a bucket holds at most Z blocks");
    Encoder header(buffer_.open_bucket);
    for (const Seal& child : children_[level]) child.encode(header);
    for (size_t slot = 0; slot < kBucketSlots; ++slot) {
      encode_slot(blocks, slot, header, open_slot(slot));
    }
    Seal& seal = seal_of(path.leaf, level);
    world_.crypto.secrets().fill(seal.key);
    aead_.set_key(seal.key);
    seal.tag = aead_.seal(Nonce{}, {}, buffer_.open_bucket, sealed_bucket(level));

    const uint64_t bucket = shape_.bucket_on(path.leaf, level);
    const bool moved = ((sides_[bucket / 8] ^ saved_sides_[bucket / 8]) & bit_of(bucket)) != 0;
    if (!moved) sides_[bucket / 8] ^= bit_of(bucket);
  }
  locate(path.leaf);
  world_.disk.write(extents_, sealed_path(), label_);
  bucket_writes_ += shape_.levels();
}

void BucketTree::save(CheckpointWriter& out) {
  out.put(root_.key);
  out.put(root_.tag);
  out.put(sides_);
  saved_sides_ = sides_;
}

void BucketTree::load(CheckpointReader& in) {
  in.get(root_.key);
  in.get(root_.tag);
  in.get(sides_);
  saved_sides_ = sides_;
}

Seal& BucketTree::seal_of(uint32_t leaf, size_t level) {
  return level == 0 ? root_ : children_[level - 1][(leaf >> (shape_.height - level)) & 1];
}

void BucketTree::locate(uint32_t leaf) {
  for (size_t level = 0; level < shape_.levels(); ++level) {
    const uint64_t bucket = shape_.bucket_on(leaf, level);
    const bool side = (sides_[bucket / 8] & bit_of(bucket)) != 0;
    extents_[level] = {shape_.place(bucket, side), kBucketBlocks};
  }
}

std::span<Sealed> BucketTree::sealed_path() {
  return {buffer_.sealed.data(), shape_.levels() * kBucketBlocks};
}

ByteSpan BucketTree::sealed_bucket(size_t level) {
  return {reinterpret_cast<uint8_t*>(&buffer_.sealed[level * kBucketBlocks]),
          kBucketBlocks * kBlockBytes};
}

ByteSpan BucketTree::open_slot(size_t slot) {
  return ByteSpan(buffer_.open_bucket).subspan((1 + slot) * kBlockBytes, kBlockBytes);
}

}  // namespace sealbench::oram
