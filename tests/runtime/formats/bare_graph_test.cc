#include "tracefn/runtime/formats/bare_graph.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

std::string BytesOf(const SourceGraph& source) {
  proto::GraphDef graph_def;
  ToProto(source, graph_def);
  return GraphDefBytes(graph_def);
}

std::string GraphOf(std::initializer_list<std::pair<DType, int64_t>> constants) {
  SourceGraph source;
  for (const auto& [dtype, rows] : constants) {
    source.nodes.push_back({std::string(source.nodes.size() + 1, 'w'),
                            "Const",
                            {},
                            {{"dtype", dtype}, {"value", RandomArray(dtype, {rows, 3}, 1)}}});
  }
  return BytesOf(source);
}

BareGraph Read(const std::string& content) {
  const std::string path = testing::TempDir() + "/bare_graph_" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << content;
  BareGraph bare = *ReadBareGraph(path);
  std::filesystem::remove(path);
  return bare;
}

// The graph written out again, or the error.
std::string Outcome(const BareGraph& bare) {
  proto::GraphDef graph_def;
  if (const absl::Status status = ParseGraphDef(bare.content, graph_def); !status.ok())
    return status.ToString();
  SourceGraph source = *ToSourceGraph(graph_def);
  bare.RestoreWeights(source);
  return BytesOf(source);
}

constexpr DType kFloat = DType::kFloat32;

TEST(BareGraph, LargeFloatConstantsComeApartAndGoBack) {
  const std::string file =
      GraphOf({{kFloat, 9001}, {kFloat, 2}, {DType::kInt32, 400}, {kFloat, 333}});
  const BareGraph bare = Read(file);
  ASSERT_EQ(bare.weights.size(), 2);
  for (const BareGraph::Weights& weights : bare.weights)
    EXPECT_EQ(reinterpret_cast<uintptr_t>(weights.value.data()) % alignof(float), 0);
  EXPECT_TRUE(Outcome(bare) == file);
}

TEST(BareGraph, AFileWithFewWeightsStaysWhole) {
  const std::string file = GraphOf({{kFloat, 1000}, {DType::kFloat64, 9000}});
  EXPECT_TRUE(Read(file).content == file);
  EXPECT_TRUE(Read(file).weights.empty());
}

TEST(BareGraph, ADamagedFileMeansWhatItWouldWhole) {
  const std::string file = GraphOf({{kFloat, 100}, {kFloat, 6000}, {kFloat, 90}});
  constexpr size_t kHeaderBytes = 70;
  const size_t headers[] = {0, file.find("ww\x12") - 6, file.find("www\x12") - 6};
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = file.substr(0, file.size() - (round % 50 == 0 ? round : 0));
    damaged[headers[round % 3] + random() % kHeaderBytes] ^= static_cast<char>(1 << random() % 8);
    ASSERT_TRUE(Outcome(Read(damaged)) == Outcome({damaged, {}})) << round;
  }
}

}  // namespace
}  // namespace tracefn::internal
