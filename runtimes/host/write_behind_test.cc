#include "runtimes/host/write_behind.h"

#include <gtest/gtest.h>

#include "runtimes/host/memory_disk.h"

namespace sealbench {
namespace {

constexpr auto kWhole = static_cast<int64_t>(kBlockBytes);

TEST(WriteBehind, AReadSeesTheLastOfManyWritesFromAReusedBuffer) {
  WriteBehind disk(std::make_unique<MemoryDisk>());
  ASSERT_EQ(disk.resize(8), 0);
  Sealed block{};
  const Extent extent{Hba{3}, 1};
  for (uint8_t version = 1; version < 250; ++version) {
    block.bytes.fill(version);
    ASSERT_EQ(disk.write({&extent, 1}, block.bytes.data(), IoLabel::kData), kWhole);
    block = {};
    if (version % 5 != 0) continue;
    ASSERT_EQ(disk.read({&extent, 1}, block.bytes.data(), IoLabel::kData), kWhole);
    ASSERT_EQ(block.bytes.back(), version);
  }
}

TEST(WriteBehind, AFailedWriteFailsTheSyncAndAllThatFollows) {
  WriteBehind disk(std::make_unique<MemoryDisk>());
  ASSERT_EQ(disk.resize(8), 0);
  Sealed block{};
  const Extent beyond{Hba{8}, 1};
  const Extent within{Hba{0}, 1};
  EXPECT_EQ(disk.write({&beyond, 1}, block.bytes.data(), IoLabel::kData), kWhole);
  EXPECT_EQ(disk.sync(), -EINVAL);
  EXPECT_EQ(disk.write({&within, 1}, block.bytes.data(), IoLabel::kData), -EINVAL);
  EXPECT_EQ(disk.read({&within, 1}, block.bytes.data(), IoLabel::kData), -EINVAL);
  EXPECT_EQ(disk.sync(), -EINVAL);
}

}  // namespace
}  // namespace sealbench
