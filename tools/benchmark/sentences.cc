// From sentences through split, hash, embedding and mean to a score. sentences.py beside this file
// times the same function on the same data in TensorFlow.
#include <benchmark/benchmark.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tracefn/tracefn.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tf = tracefn;

namespace {

constexpr int kBuckets = 1 << 16;
constexpr int kWidth = 16;

// With that many words in all, from 1 to 39 each.
tf::Tensor Sentences(int64_t words) {
  std::vector<std::string> sentences;
  for (int64_t word = 0; word < words;) {
    const int64_t end = std::min(words, word + 1 + std::ssize(sentences) * 7 % 39);
    std::string& text = sentences.emplace_back();
    for (; word < end; ++word) text += fmt::format("w{} ", word * 7919 % 50'021);
  }
  return tf::constant(sentences);
}

tf::Tensor Waves(int rows, int columns) {
  return tf::reshape(tf::sin(tf::cast(tf::range(rows * columns), tf::float32)), {rows, columns});
}

double HeapBytes() {
#ifdef __GLIBC__
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
#else
  return 0;
#endif
}

void ScoreSentences(benchmark::State& state) {
  const int64_t words = state.range(0);
  const tf::Tensor sentences = Sentences(words);
  const tf::Tensor table = Waves(kBuckets, kWidth);
  const tf::Tensor weights = Waves(kWidth, 1);
  const auto score = tf::function(
      [&](const tf::Tensor& texts) {
        const auto ids = tf::strings::to_hash_bucket_fast(tf::strings::split(texts), kBuckets);
        const tf::Tensor means = tf::reduce_mean(tf::gather(table, ids), {.axis = 1});
        return tf::sigmoid(tf::matmul(means, weights));
      },
      {.input_signature = {tf::TensorSpec({tf::none}, tf::string)},
       .threads = static_cast<int>(state.range(1))});

  // A function keeps the memory of its last call for the next one.
  const double before = HeapBytes();
  state.counters["mean_score"] = tf::reduce_mean(score(sentences)).item<float>();
  state.counters["bytes_per_word"] = (HeapBytes() - before) / static_cast<double>(words);
  for (auto _ : state) benchmark::DoNotOptimize(score(sentences));
  state.SetItemsProcessed(state.iterations() * words);
}
BENCHMARK(ScoreSentences)
    ->ArgNames({"words", "threads"})
    ->ArgsProduct({{100'000, 300'000, 1'000'000}, {1, 2}})
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

// The cached call with a ragged argument, whose rows change in length from call to call.
void CachedRaggedCall(benchmark::State& state) {
  const auto sums = tf::function([](const tf::RaggedTensor& x) { return x + 1; });
  const tf::RaggedTensor rows[] = {tf::ragged::constant({{1}, {2, 3}}),
                                   tf::ragged::constant({{1, 2, 3}, {4}})};
  size_t turn = 0;
  for (auto _ : state) benchmark::DoNotOptimize(sums(rows[turn++ % 2]));
}
BENCHMARK(CachedRaggedCall);

}  // namespace
