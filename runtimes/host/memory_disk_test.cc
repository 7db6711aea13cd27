#include "runtimes/host/memory_disk.h"

#include <gtest/gtest.h>

namespace sealbench {
namespace {

TEST(MemoryDisk, ADiscardedBlockReadsAsZerosUntilItIsWrittenInTheSameRoom) {
  MemoryDisk disk;
  disk.resize(5000);
  const auto write = [&](uint64_t place, uint8_t value) {
    Sealed block;
    block.bytes.fill(value);
    const Extent one{Hba{place}, 1};
    return disk.write({&one, 1}, block.bytes.data(), IoLabel::kData);
  };
  const auto last_byte = [&](uint64_t place) {
    Sealed block;
    block.bytes.fill(9);
    const Extent one{Hba{place}, 1};
    disk.read({&one, 1}, block.bytes.data(), IoLabel::kData);
    return block.bytes.back();
  };
  for (const uint64_t place : {0U, 1U, 4000U, 4001U}) ASSERT_EQ(write(place, 7), kBlockBytes);

  ASSERT_EQ(disk.discard({Hba{1}, 4000}), 0);
  EXPECT_EQ(last_byte(0), 7);
  EXPECT_EQ(last_byte(1), 0);
  EXPECT_EQ(last_byte(4000), 0);
  EXPECT_EQ(last_byte(4001), 7);
  EXPECT_FALSE(disk.holds(Hba{2}));

  ASSERT_EQ(write(4000, 8), kBlockBytes);
  EXPECT_EQ(last_byte(4000), 8);
  EXPECT_EQ(disk.stored_blocks(), 4);
}

}  // namespace
}  // namespace sealbench
