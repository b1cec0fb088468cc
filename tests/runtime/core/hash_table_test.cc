#include "tracefn/runtime/core/hash_table.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <stdexcept>

namespace tracefn::internal {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(HashMap, AgreesWithAnOrderedMap) {
  std::mt19937 random(1);
  for (const int keys : {3, 40, 2000}) {
    HashMap<std::string, int> table;
    std::map<std::string, int> expected;
    for (int step = 0; step < 20'000; ++step) {
      const std::string key = std::to_string(random() % keys);
      ASSERT_EQ(table.contains(key), expected.contains(key));
      if (random() % 2 == 0) {
        ASSERT_EQ(table.erase(key), expected.erase(key) > 0);
      } else {
        ASSERT_EQ(table[key] += step, expected[key] += step);
      }
    }
    const auto is_odd = [](const auto& entry) { return entry.second % 2 != 0; };
    table.erase_if(is_odd);
    std::erase_if(expected, is_odd);
    EXPECT_EQ(table.size(), expected.size());
    for (const auto& [key, value] : expected) EXPECT_EQ(table.at(key), value);
    table.clear();
    EXPECT_FALSE(table.contains("0"));
    EXPECT_THROW(table.at("0"), std::out_of_range);
  }
}

TEST(HashMap, AnInsertionThatThrowsChangesNothing) {
  HashMap<int, std::string> table = {{2, "two"}, {1, "one"}};
  EXPECT_THROW(table.try_emplace(3, std::string::npos, 'x'), std::length_error);
  EXPECT_FALSE(table.contains(3));
  EXPECT_FALSE(table.emplace(1, "uno").second);
  EXPECT_THAT(table, ElementsAre(Pair(2, "two"), Pair(1, "one")));
}

}  // namespace
}  // namespace tracefn::internal
