// What program.c cannot show, since libtensorflow differs or crashes.
#include <gmock/gmock.h>

#include <string>
#include <thread>
#include <vector>

#include "tracefn/c_api/c_api.h"
#include "tracefn/c_api/program_cache.h"
#include "tracefn/runtime/core/format.h"

namespace tracefn::internal::c_api {
namespace {

using testing::HasSubstr;

constexpr char kFloat[] = "value { type: DT_FLOAT }";

std::string Placeholder(std::string_view name = "n0") {
  return fmt::format("node {{ name: '{}' op: 'Placeholder' attr {{ key: 'dtype' {} }} }}", name,
                     kFloat);
}

std::string Node(std::string_view name, std::string_view op, std::string_view inputs) {
  return fmt::format("node {{ name: '{}' op: '{}' input: [{}] attr {{ key: 'T' {} }} }}", name, op,
                     inputs, kFloat);
}

class CApi : public testing::Test {
 protected:
  ~CApi() override {
    TF_DeleteSession(session_, status_);
    TF_DeleteGraph(graph_);
    TF_DeleteStatus(status_);
  }

  void Import(const std::string& text) {
    const TF_Buffer buffer = {text.data(), text.size(), nullptr};
    TF_GraphImportGraphDef(graph_, &buffer, nullptr, status_);
  }

  TF_Output At(const std::string& name, int index = 0) const {
    return {TF_GraphOperationByName(graph_, name.c_str()), index};
  }

  // The first element of `fetch`, or -1.
  float Run(TF_Tensor* value, TF_Output fetch, TF_Status* status) const {
    const TF_Output feed = At("n0");
    TF_Tensor* result = value;
    TF_SessionRun(session_, nullptr, &feed, &value, 1, &fetch, &result, 1, nullptr, 0, nullptr,
                  status);
    const float first = result != nullptr ? *static_cast<float*>(TF_TensorData(result)) : -1;
    TF_DeleteTensor(result);
    TF_DeleteTensor(value);
    return first;
  }

  static TF_Tensor* Lend(float& number) {
    return TF_NewTensor(TF_FLOAT, nullptr, 0, &number, sizeof(number), nullptr, nullptr);
  }

  TF_Status* status_ = TF_NewStatus();
  TF_Graph* graph_ = TF_NewGraph();
  TF_Session* session_ = TF_NewSession(graph_, nullptr, status_);
};

TEST_F(CApi, ImportsTextAsPeopleSaveItAndNamesOtherFiles) {
  const std::pair<std::string, const char*> others[] = {
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {"\x89HDF\r\n\x1a\n", "HDF5"},
      {"meta_graphs {}", "looks like a SavedModel"},
      {"node {\r\n name 'a' }", "line 2"}};
  for (const auto& [content, message] : others) {
    Import(content);
    EXPECT_EQ(TF_GetCode(status_), TF_INVALID_ARGUMENT);
    EXPECT_THAT(TF_Message(status_), HasSubstr(message));
  }
  Import("\xef\xbb\xbf# a comment\r\n" + Placeholder() + "\r\n" + Node("y", "Neg", "'n0'"));
  float two = 2;
  EXPECT_EQ(Run(Lend(two), At("y"), status_), -2) << TF_Message(status_);
}

TEST_F(CApi, ListsAllMissingInputs) {
  Import(Placeholder() + Placeholder("left") + Placeholder("right") +
         Node("y", "AddV2", "'left', 'right'"));
  float two = 2;
  Run(Lend(two), At("y"), status_);
  EXPECT_THAT(TF_Message(status_), HasSubstr("missing: left, right"));
}

TEST_F(CApi, ThreadsShareASessionWhileItsCacheOverflows) {
  constexpr int kFetches = kMaxCachedPrograms + 8;
  std::string text = Placeholder();
  for (int i = 1; i <= kFetches; ++i) {
    text += Node(fmt::format("n{}", i), "AddV2", fmt::format("'n{}', 'n0'", i - 1));
  }
  Import(text);
  std::vector<std::jthread> threads;
  for (int thread = 1; thread <= 4; ++thread) {
    threads.emplace_back([&, thread] {
      TF_Status* status = TF_NewStatus();
      for (int call = 0; call < 4 * kFetches; ++call) {
        const int node = call % 2 == 0 ? 1 : 1 + (call / 2 + 9 * thread) % kFetches;
        auto x = static_cast<float>(call * thread);
        EXPECT_EQ(Run(Lend(x), At(fmt::format("n{}", node)), status), x * (node + 1))
            << TF_Message(status);
      }
      TF_DeleteStatus(status);
    });
  }
}

// y is a loop that never ends unless n0 is zero.
std::string Endless() {
  return Placeholder() + R"(
    node { name: 'y' op: 'While' input: 'n0' attr { key: 'T' value { list { type: DT_FLOAT } } }
           attr { key: 'cond' value { func { name: 'same' } } }
           attr { key: 'body' value { func { name: 'same' } } } }
    library { function { ret { key: 'out' value: 'in' } signature { name: 'same'
        input_arg { name: 'in' type: DT_FLOAT } output_arg { name: 'out' type: DT_FLOAT } } } })";
}

TEST_F(CApi, TheTimeoutOfARunOrOfItsSessionEndsIt) {
  Import(Endless());
  float one = 1, zero = 0;
  const TF_Buffer five_milliseconds = {"\x10\x05", 2, nullptr};
  const TF_Output feed = At("n0"), fetch = At("y");
  TF_Tensor* value = Lend(one);
  TF_Tensor* result = nullptr;
  TF_SessionRun(session_, &five_milliseconds, &feed, &value, 1, &fetch, &result, 1, nullptr, 0,
                nullptr, status_);
  EXPECT_EQ(TF_GetCode(status_), TF_DEADLINE_EXCEEDED) << TF_Message(status_);
  EXPECT_EQ(Run(Lend(zero), fetch, status_), 0);

  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, "\x58\x05", 2, status_);
  TF_DeleteSession(std::exchange(session_, TF_NewSession(graph_, options, status_)), status_);
  TF_DeleteSessionOptions(options);
  Run(value, fetch, status_);
  EXPECT_EQ(TF_GetCode(status_), TF_DEADLINE_EXCEEDED);
}

TEST_F(CApi, ClosingASessionCancelsItsRuns) {
  Import(Endless());
  const std::jthread closer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    TF_CloseSession(session_, nullptr);
  });
  float one = 1;
  Run(Lend(one), At("y"), status_);
  EXPECT_EQ(TF_GetCode(status_), TF_CANCELLED);
}

TEST_F(CApi, LimitsCanBeSet) {
  Import(Placeholder() + Node("n1", "Square", "'n0'") + Node("y", "Square", "'n1'"));
  float two = 2;
  tracefn_set_limit("node", 1, status_);
  EXPECT_EQ(TF_GetCode(status_), TF_INVALID_ARGUMENT);
  tracefn_set_limit("nodes", 1, status_);
  Run(Lend(two), At("y"), status_);
  EXPECT_THAT(TF_Message(status_), HasSubstr("the limit nodes = 1"));
  tracefn_set_limit("nodes", 0, status_);
  EXPECT_EQ(Run(Lend(two), At("y"), status_), 16);
}

TEST_F(CApi, ReadsTheCallersMemoryInPlace) {
  Import(Placeholder() + Node("y", "Square", "'n0'"));
  alignas(64) float numbers[] = {0, 2};
  TF_Tensor* tensor = Lend(numbers[1]);
  numbers[1] = 3;
  EXPECT_EQ(Run(tensor, At("y"), status_), 9);
}

TEST_F(CApi, AnUnsupportedOpFailsOnlyTheRunsThatNeedIt) {
  Import(Placeholder() + Node("odd", "Frobnicate", "'n0'") + Node("y", "Neg", "'odd:2'") +
         Node("z", "Square", "'n0'"));
  ASSERT_EQ(TF_GetCode(status_), TF_OK) << TF_Message(status_);
  EXPECT_EQ(TF_OperationNumOutputs(At("odd").oper), 3);
  EXPECT_EQ(TF_OperationOutputType(At("y")), TF_FLOAT);
  float x = 2;
  EXPECT_EQ(Run(Lend(x), At("y"), status_), -1);
  EXPECT_EQ(TF_GetCode(status_), TF_UNIMPLEMENTED);
  EXPECT_THAT(TF_Message(status_), HasSubstr("Frobnicate"));
  EXPECT_EQ(Run(Lend(x), At("z"), status_), 4);
  EXPECT_STREQ(TF_Message(status_), "");
}

TEST_F(CApi, ImportsALoopOfTensorFlow1) {
  Import(Placeholder() + Node("enter", "Enter", "'n0'") + Node("next", "NextIteration", "'body'") +
         Node("merge", "Merge", "'enter', 'next'") + Node("body", "Neg", "'merge'"));
  ASSERT_EQ(TF_GetCode(status_), TF_OK) << TF_Message(status_);
  EXPECT_EQ(TF_OperationInput({At("merge").oper, 1}).oper, At("next").oper);
  EXPECT_EQ(TF_OperationOutputType(At("body")), TF_FLOAT);
}

TEST_F(CApi, AddingToAnUnassignedVariableFailsItsPrecondition) {
  Import(Placeholder() +
         fmt::format(R"(
      node {{ name: 'v' op: 'VarHandleOp' attr {{ key: 'dtype' {0} }}
              attr {{ key: 'shape' value {{ shape {{}} }} }} }}
      node {{ name: 'add' op: 'AssignAddVariableOp' input: ['v', 'n0'] attr {{ key: 'dtype' {0} }} }})",
                     kFloat) +
         Node("y", "Neg", "'n0', '^add'"));
  float x = 2;
  EXPECT_EQ(Run(Lend(x), At("y"), status_), -1);
  EXPECT_EQ(TF_GetCode(status_), TF_FAILED_PRECONDITION) << TF_Message(status_);
}

TEST_F(CApi, RefusesBadRuns) {
  Import(Placeholder() + Node("y", "Square", "'n0'"));
  const int64_t count = 2;
  float x = 2;
  const auto expect = [&](TF_Tensor* value, TF_Output fetch, const char* message) {
    EXPECT_EQ(Run(value, fetch, status_), -1);
    EXPECT_THAT(TF_Message(status_), HasSubstr(message));
  };
  expect(nullptr, At("y"), "the tensor of input 0 is null");
  expect(Lend(x), At("absent"), "the operation of an output is null");
  expect(Lend(x), At("y", -1), "has no output -1");
  expect(TF_AllocateTensor(TF_STRING, &count, 1, 47), At("y"), "47 bytes are too few");
  expect(TF_AllocateTensor(TF_QINT8, &count, 1, 2), At("y"), "TF_DataType 11 cannot be fed");
  TF_SessionRun(session_, nullptr, nullptr, nullptr, 1, nullptr, nullptr, -1, nullptr, 0, nullptr,
                status_);
  EXPECT_EQ(TF_GetCode(status_), TF_INVALID_ARGUMENT);
}

TEST_F(CApi, RefusesBadTensors) {
  const int64_t negative = -1, huge[] = {int64_t{1} << 40, int64_t{1} << 40}, three = 3;
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, &negative, 1, 4), nullptr);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, huge, 2, 0), nullptr);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, nullptr, -1, 4), nullptr);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, nullptr, 0, SIZE_MAX), nullptr);
  EXPECT_EQ(TF_NewTensor(TF_FLOAT, nullptr, 0, nullptr, 4, nullptr, nullptr), nullptr);
  TF_Tensor* scalar = TF_AllocateTensor(TF_FLOAT, nullptr, 0, 4);
  TF_SetShape(scalar, &three, 1);
  EXPECT_EQ(TF_NumDims(scalar), 0);
  EXPECT_EQ(TF_Dim(scalar, 0), -1);
  TF_DeleteTensor(scalar);
}

TEST_F(CApi, ReadsATensorProto) {
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, nullptr, 0, 4);
  const TF_Buffer seven = {"\x08\x03\x38\x07", 4, nullptr}, junk = {"\xff", 1, nullptr};
  TF_TensorFromProto(&seven, tensor, status_);
  TF_TensorFromProto(&junk, tensor, status_);
  EXPECT_EQ(TF_GetCode(status_), TF_INVALID_ARGUMENT);
  ASSERT_EQ(TF_TensorType(tensor), TF_INT32);
  EXPECT_EQ(*static_cast<int32_t*>(TF_TensorData(tensor)), 7);
  TF_DeleteTensor(tensor);
}

TEST_F(CApi, ARandomNodeHasOneStreamWhateverIsFetched) {
  Import(Placeholder() + Node("same", "Identity", "'r'") + R"(
      node { name: 'k' op: 'Const' attr { key: 'dtype' value { type: DT_INT32 } }
             attr { key: 'value' value { tensor {
               dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 1 } } } }
      node { name: 'r' op: 'RandomUniform' input: 'k' attr { key: 'T' value { type: DT_INT32 } }
             attr { key: 'dtype' value { type: DT_FLOAT } }
             attr { key: 'seed' value { i: 1 } } attr { key: 'seed2' value { i: 2 } } })");
  float unused = 0;
  // As libtensorflow draws them.
  EXPECT_NEAR(Run(Lend(unused), At("r"), status_), 0.4063967, 1e-6);
  EXPECT_NEAR(Run(Lend(unused), At("same"), status_), 0.4315984, 1e-6);
  EXPECT_NEAR(Run(Lend(unused), At("r"), status_), 0.6038654, 1e-6);
}

TEST_F(CApi, TheLimitsBoundAnImportButNotTheProgramsTensors) {
  tracefn_set_limit("nodes", 100, status_);
  tracefn_set_limit("call_memory", 1000, status_);
  Import(Placeholder() + R"(node { name: 'rows' op: 'Unpack' input: 'n0'
      attr { key: 'T' value { type: DT_FLOAT } } attr { key: 'num' value { i: 102 } } })");
  EXPECT_EQ(TF_GetCode(status_), TF_RESOURCE_EXHAUSTED);
  EXPECT_THAT(TF_Message(status_), HasSubstr("nodes = 100"));
  const int64_t size = 2000;
  TF_Tensor* const large = TF_AllocateTensor(TF_UINT8, &size, 1, size);
  EXPECT_NE(large, nullptr);
  TF_DeleteTensor(large);
  for (const char* limit : {"nodes", "call_memory"}) tracefn_set_limit(limit, 0, status_);
}

TEST_F(CApi, AQueryOfANullOperationFails) {
  int64_t number = 0;
  TF_OperationGetAttrInt(nullptr, "N", &number, status_);
  EXPECT_EQ(TF_GetCode(status_), TF_INVALID_ARGUMENT);
  EXPECT_EQ(TF_OperationOutputListLength(nullptr, "output", status_), -1);
  EXPECT_THAT(TF_Message(status_), HasSubstr("the operation is null"));
}

}  // namespace
}  // namespace tracefn::internal::c_api
