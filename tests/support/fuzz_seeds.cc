#include "tracefn/tests/support/fuzz_seeds.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <set>

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/graph_def.h"

namespace tracefn::internal {
namespace {

constexpr size_t kMaxNodes = 60;
constexpr size_t kMaxBytes = 8000;
constexpr int kMaxSeedsOfAKind = 6;
constexpr int kMaxKindsOfATest = 120;
constexpr size_t kKeptFloats = 32;

// The last value that a tensor lists stands for all the rest.
void Shorten(proto::TensorProto& tensor) {
  if (tensor.dtype() != proto::DT_FLOAT) return;
  if (tensor.tensor_content().size() <= kKeptFloats * sizeof(float)) return;
  tensor.clear_float_val();
  for (size_t i = 0; i < kKeptFloats; ++i) tensor.add_float_val(0);
  std::memcpy(tensor.mutable_float_val()->mutable_data(), tensor.tensor_content().data(),
              kKeptFloats * sizeof(float));
  tensor.clear_tensor_content();
}

// Graphs of a kind have the same ops. They differ enough if an attribute, dtype or rank does.
bool IsNew(const SourceGraph& source) {
  std::string kind;
  std::string details;
  for (const SourceNode& node : source.nodes) {
    if (const Array* value = node.attrs.Find<Array>("value")) {
      details += fmt::format("{}{}", NameOf(value->dtype()), value->shape().rank());
    } else {
      kind += node.op;
      details += std::to_string(node.attrs.Hash());
    }
  }
  static std::map<const testing::TestInfo*, std::map<std::string, std::set<std::string>>> seen;
  auto& kinds = seen[testing::UnitTest::GetInstance()->current_test_info()];
  if (kinds.size() == kMaxKindsOfATest && !kinds.contains(kind)) return false;
  return kinds[kind].size() < kMaxSeedsOfAKind && kinds[kind].insert(details).second;
}

}  // namespace

void OfferFuzzSeed(const SourceGraph& source, const Endpoints& endpoints,
                   std::span<const Array> inputs) {
  static const char* const folder = std::getenv("TRACEFN_SEED_FOLDER");
  if (folder == nullptr || source.nodes.size() > kMaxNodes) return;
  SourceGraph seed = source;
  for (SourceNode& node : seed.nodes) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (endpoints.feeds[i].tensor == node.name) node.attrs.Set("value", inputs[i]);
    }
  }
  if (!IsNew(seed)) return;
  seed.nodes.push_back({kFetchesNode, "IdentityN", endpoints.fetches});
  for (const std::string& target : endpoints.targets)
    seed.nodes.back().inputs.push_back('^' + target);

  proto::GraphDef graph;
  ToProto(seed, graph);
  for (proto::NodeDef& node : *graph.mutable_node()) {
    for (auto& [name, value] : *node.mutable_attr()) {
      if (value.has_tensor()) Shorten(*value.mutable_tensor());
    }
  }
  const std::string bytes = GraphDefBytes(graph);
  if (bytes.size() > kMaxBytes) return;
  std::ofstream(fmt::format("{}/seed-{:x}", folder, std::hash<std::string>()(bytes)),
                std::ios::binary)
      << bytes;
}

}  // namespace tracefn::internal
