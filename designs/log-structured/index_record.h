#pragma once

#include "enclave-common/block_ref.h"

namespace sealbench::lsm {

// LBA -> (HBA, key, MAC). A ref that is not present marks a trimmed block.
// On disk: the LBA (5 bytes), then the BlockRef.
struct IndexRecord {
  static constexpr size_t kEncodedBytes = kAddressBytes + BlockRef::kEncodedBytes;

  Lba lba;
  BlockRef ref;

  void encode(Encoder& out) const {
    out.put_uint<kAddressBytes>(lba.value);
    ref.encode(out);
  }

  static IndexRecord decode(Decoder& in) {
    const Lba lba{in.get_uint<kAddressBytes>()};
    return {lba, BlockRef::decode(in)};
  }
};

}  // namespace sealbench::lsm
