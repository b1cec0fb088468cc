// Keeps the fuzzers working in every build: their seeds must stay valid, and their mutations
// useful.
#include <gtest/gtest.h>

#include "tracefn/ops/debug/print_stream.h"
#include "tracefn/tests/fuzz/edge_values.h"
#include "tracefn/tests/fuzz/targets.h"
#include "tracefn/tracer/limits.h"

namespace tracefn::fuzz {

void PrintTo(const Target* target, std::ostream* stream) { *stream << target->name; }

namespace {

class Fuzzer : public testing::TestWithParam<const Target*> {
 protected:
  void TearDown() override {
    config::set_limits({});
    internal::SetPrintStream(nullptr);
  }
};

std::string ChangeBytes(Dice& dice, std::string input) {
  if (input.empty()) return input;
  if (dice.OneIn(8)) return input.substr(0, dice.Below(std::ssize(input)));
  dice.Pick(input) = static_cast<char>(dice.Below(256));
  return input;
}

TEST_P(Fuzzer, EverySeedGivesAResult) {
  SetUpProcess(std::chrono::minutes(1));
  const std::vector<std::string> seeds = GetParam()->seeds();
  ASSERT_FALSE(seeds.empty());
  for (size_t i = 0; i < seeds.size(); ++i) EXPECT_TRUE(GetParam()->run(seeds[i])) << "seed " << i;
}

TEST_P(Fuzzer, MutationsGiveBothResultsAndErrors) {
  SetUpProcess(std::chrono::milliseconds(200));
  const Target& target = *GetParam();
  std::vector<std::string> corpus = target.seeds();
  Dice dice(1);
  constexpr int kRuns = 400;
  int results = 0;
  for (int run = 0; run < kRuns; ++run) {
    const std::string& parent = dice.Pick(corpus);
    const std::string other = dice.OneIn(20) ? dice.Pick(corpus) : "";
    std::string input = target.mutate != nullptr ? target.mutate(parent, other, run) : "";
    if (input.empty()) input = ChangeBytes(dice, parent);
    if (!target.run(input)) continue;
    ++results;
    corpus.push_back(std::move(input));
  }
  EXPECT_GT(results, kRuns / 20);
  EXPECT_LT(results, kRuns - kRuns / 20);
}

INSTANTIATE_TEST_SUITE_P(Each, Fuzzer, testing::ValuesIn(kTargets));

}  // namespace
}  // namespace tracefn::fuzz
