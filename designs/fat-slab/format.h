// What the format-time options make of chunks, entries and slabs.
#pragma once

#include "enclave-common/crypto_provider.h"
#include "enclave-common/options.h"

namespace sealbench::fat {

// Where a chunk or slab is, and what opens and authenticates exactly that version of it.
struct Entry {
  Hba place;  // Host block 0 is the volume header, so 0 can mean "nothing".
  Key key{};
  Digest check{};  // The SHA-256 of the plaintext, or a GCM tag and zeros.

  bool present() const { return place.value != 0; }
};

struct Format {
  explicit Format(const Options& options)
      : uses_inode(options.is("metadata", "inode")),
        uses_cbc(options.is("cipher", "cbc-sha256")),
        chunk_blocks(options.number("chunk") / kBlockBytes),
        entry_bytes(kAddressBytes + sizeof(Key) + (uses_cbc ? sizeof(Digest) : sizeof(Tag))),
        slab_entries(kBlockBytes / entry_bytes) {}

  // On disk: place (5 bytes), key (16), tag (16) or hash (32).
  void encode(const Entry& entry, Encoder& out) const {
    out.put_uint<kAddressBytes>(entry.place.value);
    out.put_bytes(entry.key);
    // With constant lengths, neither calls memcpy.
    uses_cbc ? out.put_bytes(entry.check)
             : out.put_bytes(ByteView(entry.check).first<sizeof(Tag)>());
  }

  Entry decode(Decoder& in) const {
    Entry entry;
    entry.place = Hba{in.get_uint<kAddressBytes>()};
    in.get_bytes(entry.key);
    uses_cbc ? in.get_bytes(entry.check) : in.get_bytes(ByteSpan(entry.check).first<sizeof(Tag)>());
    return entry;
  }

  // Of an array of encoded entries, such as a slab.
  Entry get(ByteView entries, uint64_t index) const {
    Decoder in(entries.subspan(index * entry_bytes, entry_bytes));
    return decode(in);
  }

  void set(ByteSpan entries, uint64_t index, const Entry& entry) const {
    Encoder out(entries.subspan(index * entry_bytes, entry_bytes));
    encode(entry, out);
  }

  bool uses_inode;
  bool uses_cbc;
  size_t chunk_blocks;

  size_t entry_bytes;
  size_t slab_entries;
};

}  // namespace sealbench::fat
