// Block Index Tables: immutable B+trees whose every node is sealed under a key in its parent.
#pragma once

#include <algorithm>
#include <vector>

#include "designs/log-structured/index_record.h"

namespace sealbench::lsm {

// A node is a count (2 bytes), then that many IndexRecords in ascending order. In a leaf they are
// the user's blocks; in an inner node, each child under the last LBA that it holds.
class BitNode {
 public:
  static constexpr size_t kEntries = (kBlockBytes - 2) / IndexRecord::kEncodedBytes;

  explicit BitNode(const Plain& block) : block_(block) {}

  size_t size() const { return std::min<size_t>(load_uint<2>(block_.bytes.data()), kEntries); }
  Lba lba(size_t index) const { return {load_uint<kAddressBytes>(&block_.bytes[offset(index)])}; }

  IndexRecord operator[](size_t index) const {
    Decoder in(ByteView(block_.bytes).subspan(offset(index)));
    return IndexRecord::decode(in);
  }

  // The first entry at or above `target`, or size(). It gallops from `guess`, because each step of
  // a binary search through a cached node would be a miss in the CPU's own caches.
  size_t lower_bound(Lba target, size_t guess) const {
    size_t low = 0;
    size_t high = size();
    for (size_t step = 1; low < high && guess < high && guess >= low; step *= 2) {
      if (lba(guess) < target) {
        low = guess + 1;
        guess += step;
      } else {
        high = guess;
        guess -= step;  // Wraps to beyond `high`.
      }
    }
    while (low < high) {
      const size_t middle = (low + high) / 2;
      if (lba(middle) < target) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // Where `target` would be among `entries` that are spread evenly over [first, last].
  static size_t interpolate(Lba target, Lba first, Lba last, size_t entries) {
    return target <= first || target > last ? 0 : (target - first) * entries / (last - first + 1);
  }

  static void append(Plain& block, const IndexRecord& record) {
    const size_t index = BitNode(block).size();
    Encoder out(ByteSpan(block.bytes).subspan(offset(index)));
    record.encode(out);
    store_uint<2>(block.bytes.data(), index + 1);
  }

 private:
  static constexpr size_t offset(size_t index) { return 2 + index * IndexRecord::kEncodedBytes; }

  const Plain& block_;
};

// A BIT's entry in the catalog (BITC). Its nodes fill one index segment in post-order.
struct Bit {
  static constexpr size_t kEncodedBytes = 2 * kAddressBytes + 4 + 1 + BlockRef::kEncodedBytes;

  Lba first;
  Lba last;
  uint32_t records = 0;
  uint8_t inner_levels = 0;
  BlockRef root;

  void encode(Encoder& out) const {
    out.put_uint<kAddressBytes>(first.value);
    out.put_uint<kAddressBytes>(last.value);
    out.put_uint<4>(records);
    out.put_uint<1>(inner_levels);
    root.encode(out);
  }

  static Bit decode(Decoder& in) {
    Bit bit;
    bit.first = Lba{in.get_uint<kAddressBytes>()};
    bit.last = Lba{in.get_uint<kAddressBytes>()};
    bit.records = static_cast<uint32_t>(in.get_uint<4>());
    bit.inner_levels = static_cast<uint8_t>(in.get_uint<1>());
    bit.root = BlockRef::decode(in);
    return bit;
  }
};

// BITs with disjoint ranges, in ascending order.
using Run = std::vector<Bit>;

// A major compaction: the BITs of a level in [first, last], and those they overlap one level down.
struct Compaction {
  static constexpr uint8_t kEverything = 255;

  uint8_t source = 0;  // A level, or kEverything.
  Lba first;
  Lba last;
};

// The BITs of `run` that overlap [first, last].
inline std::span<const Bit> overlapping(std::span<const Bit> run, Lba first, Lba last) {
  const auto begin =
      std::partition_point(run.begin(), run.end(), [&](const Bit& b) { return b.last < first; });
  const auto end =
      std::partition_point(begin, run.end(), [&](const Bit& b) { return b.first <= last; });
  return run.subspan(static_cast<size_t>(begin - run.begin()), static_cast<size_t>(end - begin));
}

}  // namespace sealbench::lsm
