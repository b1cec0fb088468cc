#include "tracefn/runtime/exec/arena.h"

#include <gtest/gtest.h>

#include <random>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

TEST(PlanArena, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain(100);
  for (int step = 0; step < 100; ++step) chain[step] = {1024, step, step + 1};
  EXPECT_EQ(PlanArena(chain).bytes, 2048);
}

TEST(PlanArena, FreedNeighboursJoin) {
  const Lifetime buffers[] = {{64, 0, 0}, {64, 0, 0}, {64, 0, 0}, {64, 0, 1}, {192, 1, 1}};
  EXPECT_EQ(PlanArena(buffers).bytes, 256);
}

TEST(PlanArena, BuffersThatLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<Lifetime> buffers(random() % 60);
    for (Lifetime& buffer : buffers) {
      buffer = {random() % 5 * (random() % 300), static_cast<int>(random() % 30)};
      buffer.last = buffer.first + static_cast<int>(random() % 8);
    }
    const Layout layout = PlanArena(buffers);
    for (size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_EQ(layout.offsets[a] % kAlignment, 0);
      ASSERT_LE(layout.offsets[a] + buffers[a].bytes, layout.bytes);
      for (size_t b = 0; b < a; ++b) {
        ASSERT_TRUE(buffers[a].last < buffers[b].first || buffers[b].last < buffers[a].first ||
                    layout.offsets[a] + buffers[a].bytes <= layout.offsets[b] ||
                    layout.offsets[b] + buffers[b].bytes <= layout.offsets[a]);
      }
    }
  }
}

}  // namespace
}  // namespace tracefn::internal
