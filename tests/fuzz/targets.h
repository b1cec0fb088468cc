// What the fuzzers run. tools/fuzz drives them with libFuzzer, and replay_test.cc without it.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tracefn::fuzz {

struct Target {
  std::string_view name;
  // Whether the input gave a result rather than an error. Anything else is a fault.
  bool (*run)(std::string_view input);
  // Each gives a result. They are read from tests/fixtures, so call it in tests/.
  std::vector<std::string> (*seeds)();
  // Changes `input`, perhaps with parts of `other`. If it is null or gives nothing, bytes change.
  std::string (*mutate)(std::string_view input, std::string_view other, uint32_t seed) = nullptr;
};

extern const Target kCheckpoint, kExample, kGraph, kLiteral, kNpy, kWav;
inline constexpr const Target* kTargets[] = {&kCheckpoint, &kExample, &kGraph,
                                             &kLiteral,    &kNpy,     &kWav};

// For the rest of the process: lowers the limits, gives each load or call of a graph this much
// time, and silences what graphs print.
void SetUpProcess(std::chrono::milliseconds timeout);

// Loads a SavedModel from its files by their paths, and calls its signatures.
bool RunSavedModel(const std::map<std::string, std::string_view>& files);

// A file below tests/fixtures. Aborts if it is missing.
std::string Fixture(const std::string& path);

}  // namespace tracefn::fuzz
