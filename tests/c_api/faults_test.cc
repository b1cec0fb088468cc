// Each allocation of an import and a run fails in turn.
#include <gtest/gtest.h>

#include <string_view>

#include "tracefn/c_api/c_api.h"
#include "tracefn/tests/support/failing_allocator.h"

namespace {

constexpr std::string_view kGraph = R"(
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "y" op: "Square" input: "x" attr { key: "T" value { type: DT_FLOAT } } })";

// Calls `step`, and if that fails, once more without the fault.
void Insist(TF_Status* status, const auto& step) {
  step();
  if (TF_GetCode(status) == TF_OK) return;
  fault = Fault::kNone;
  EXPECT_EQ(TF_GetCode(status), TF_RESOURCE_EXHAUSTED) << TF_Message(status);
  step();
  EXPECT_EQ(TF_GetCode(status), TF_OK) << TF_Message(status);
}

// Whether the fault has struck.
bool SquareThreeWith(Fault kind, int64_t count) {
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  float x = 3;
  TF_Tensor* input = TF_NewTensor(TF_FLOAT, nullptr, 0, &x, sizeof(x), nullptr, nullptr);
  const TF_Buffer buffer = {kGraph.data(), kGraph.size(), nullptr};
  TF_Session* session = nullptr;
  TF_Tensor* output = nullptr;

  until_fault = count;
  fault = kind;
  Insist(status, [&] { TF_GraphImportGraphDef(graph, &buffer, nullptr, status); });
  Insist(status, [&] { session = TF_NewSession(graph, nullptr, status); });
  const TF_Output feed = {TF_GraphOperationByName(graph, "x"), 0};
  const TF_Output fetch = {TF_GraphOperationByName(graph, "y"), 0};
  Insist(status, [&] {
    TF_SessionRun(session, nullptr, &feed, &input, 1, &fetch, &output, 1, nullptr, 0, nullptr,
                  status);
  });
  fault = Fault::kNone;

  EXPECT_TRUE(output != nullptr && *static_cast<float*>(TF_TensorData(output)) == 9);
  TF_DeleteTensor(output);
  TF_DeleteTensor(input);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return until_fault <= 0;
}

TEST(CApiFaults, AFailedAllocationIsAStatusAndTheStepCanBeRepeated) {
  SquareThreeWith(Fault::kNone, 0);  // fills the caches
  for (const Fault kind : {Fault::kOneAllocation, Fault::kAllAllocations}) {
    bool has_struck = true;
    for (int64_t count = 1; has_struck && !HasFailure(); ++count) {
      SCOPED_TRACE(count);
      const int64_t before = live_blocks;
      has_struck = SquareThreeWith(kind, count);
      EXPECT_LE(live_blocks, before);
      if (count == 1 && !has_struck) GTEST_SKIP() << "the library has an operator new of its own";
    }
  }
}

}  // namespace
