#include "tests/cpp/rig.h"

namespace sealbench::test {
namespace {

constexpr uint64_t kBlocks = 1000;

// The design on its own, so that what it refuses is not the doing of Volume's guards.
struct BareDevice {
  explicit BareDevice(const std::string& text) : spec(DesignSpec::parse(text)) {
    disk.resize(spec.design.image_blocks(kBlocks, spec.options));
    device = spec.design.mount(world);
    world.formatting = false;
  }

  void write(uint64_t first, uint64_t blocks, uint64_t version) {
    for (uint64_t lba = first; lba < first + blocks; ++lba) {
      const Plain block = block_of(lba, version);
      device->write(Lba{lba}, {&block, 1});
    }
  }

  // Reads every block, and returns how many fail their check.
  uint64_t count_forged(uint64_t rewritten_below) {
    uint64_t forged = 0;
    for (uint64_t lba = kBlocks; lba-- > 0;) {
      Plain block;
      if (const auto failure = failure_of([&] { device->read(Lba{lba}, {&block, 1}); })) {
        EXPECT_EQ(failure, ErrorKind::kIntegrity);
        ++forged;
      } else {
        EXPECT_TRUE(block.bytes == block_of(lba, lba < rewritten_below ? 2 : 1).bytes) << lba;
      }
    }
    return forged;
  }

  DesignSpec spec;
  UnreliableHost host;
  Platform platform = native_platform(host, host);
  Counters counters;
  HostDisk disk{host};
  Anchor anchor{host, counters, 1};
  Crypto crypto{platform.providers[0], platform.entropy, counters};
  Random placement{platform.providers[0], Key{}};
  World world{disk,    anchor, crypto, placement, counters, spec.options, MemoryBudget(kMiB),
              kBlocks, Key{},  true};
  std::unique_ptr<BlockDevice> device;
};

TEST(FatSlab, AFailedCheckLeavesTheDeviceReadOnly) {
  for (const std::string options :
       {"metadata=fat", "metadata=inode,cipher=cbc-sha256", "chunk=16KiB,commit=unmount"}) {
    SCOPED_TRACE(options);
    BareDevice bare("fat-slab:chunk_cache=32KiB,slab_cache=16KiB," + options);
    bare.write(0, kBlocks, 1);
    bare.device->close();
    const std::vector<Hba> places = bare.host.written_places();
    bare.write(0, 20, 2);  // Some of it is still only in the caches.
    for (size_t i = 2; i < places.size(); i += 7) bare.host.set_block(places[i], Plain{});

    const uint64_t forged = bare.count_forged(20);
    EXPECT_GT(forged, 0);
    EXPECT_LT(forged, kBlocks - 20);
    const uint64_t mutations = bare.disk.mutations();
    EXPECT_EQ(failure_of([&] { bare.write(0, 1, 3); }), ErrorKind::kIntegrity);
    EXPECT_EQ(failure_of([&] { bare.device->trim(Lba{0}, 8); }), ErrorKind::kIntegrity);
    EXPECT_EQ(failure_of([&] { bare.device->flush(); }), ErrorKind::kIntegrity);
    EXPECT_EQ(failure_of([&] { bare.device->close(); }), ErrorKind::kIntegrity);
    EXPECT_LT(bare.count_forged(20), kBlocks - 20);
    EXPECT_EQ(bare.disk.mutations(), mutations);
  }
}

TEST(FatSlab, AVolumeStillServesReadsAfterRefusingAWrite) {
  Rig rig("fat-slab:chunk_cache=16KiB", kBlocks);
  rig.write(0, 1, 1);
  const std::vector<Hba> before = rig.host.written_places();
  rig.write(1, 8, 1);  // Evicts a batch, from block 0 on, and one more block.
  for (const Hba place : rig.host.written_places()) {
    if (std::find(before.begin(), before.end(), place) == before.end())
      rig.host.set_block(place, Plain{});
  }
  EXPECT_EQ(failure_of([&] { rig.version(0); }), ErrorKind::kIntegrity);
  EXPECT_EQ(failure_of([&] { rig.write(8, 1, 2); }), ErrorKind::kIntegrity);
  EXPECT_EQ(rig.version(4), 1);  // From the batch.
  EXPECT_EQ(rig.version(8), 1);
}

}  // namespace
}  // namespace sealbench::test
