// libFuzzer's entry points. TRACEFN_FUZZ_TARGET names the target, and if TRACEFN_SEED_FOLDER is
// set, the program only writes that target's seeds there. Run it in tests/.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>

#include "tracefn/tests/fuzz/targets.h"

namespace {

const tracefn::fuzz::Target* target = nullptr;

std::string_view View(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Zero if the target leaves the mutation to libFuzzer.
size_t Mutate(std::string_view input, std::string_view other, unsigned seed, uint8_t* out,
              size_t room) {
  const std::string mutated = target->mutate != nullptr ? target->mutate(input, other, seed) : "";
  if (mutated.size() > room) return 0;
  std::ranges::copy(mutated, out);
  return mutated.size();
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

int LLVMFuzzerInitialize(int*, char***) {
  const char* const name = std::getenv("TRACEFN_FUZZ_TARGET");
  for (const tracefn::fuzz::Target* candidate : tracefn::fuzz::kTargets) {
    if (name != nullptr && candidate->name == name) target = candidate;
  }
  if (target == nullptr) {
    fmt::print(stderr, "TRACEFN_FUZZ_TARGET names no target.\n");
    std::exit(2);
  }
  tracefn::fuzz::SetUpProcess(std::chrono::milliseconds(30));
  if (const char* const folder = std::getenv("TRACEFN_SEED_FOLDER")) {
    int count = 0;
    for (const std::string& seed : target->seeds()) {
      std::ofstream(fmt::format("{}/seed-{}", folder, count++), std::ios::binary) << seed;
    }
    std::exit(0);
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::clock_t start = std::clock();
  target->run(View(data, size));
  // A slow input stays out of the corpus, where its offspring would take most of the time.
  return std::clock() - start < CLOCKS_PER_SEC / 40 ? 0 : -1;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  const size_t mutated = Mutate(View(data, size), {}, seed, data, room);
  return mutated > 0 ? mutated : LLVMFuzzerMutate(data, size, room);
}

// libFuzzer would otherwise spend half of its runs here.
size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                 size_t other_size, uint8_t* out, size_t room, unsigned seed) {
  return seed % 16 == 0 ? Mutate(View(data, size), View(other, other_size), seed, out, room) : 0;
}

}  // extern "C"
