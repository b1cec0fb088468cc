// Runs a plug-in in a process that has libtensorflow, which then runs the plug-in's graph.
//
//   host [MODULE [deep]]     without a module, the plug-in is part of the executable
#include <dlfcn.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tracefn/c_api/c_api.h"
#include "tracefn/tests/c_api/plugin/plugin.h"

namespace {

using Numbers = std::array<float, 4>;

void Require(bool holds, const char* fault) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", fault);
  std::exit(1);
}

template <typename Function>
Function* Find(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  Require(symbol != nullptr, name);
  return reinterpret_cast<Function*>(symbol);
}

#define TF(name) Find<decltype(TF_##name)>(RTLD_DEFAULT, "TF_" #name)

Numbers RunInTensorFlow(const TF_Buffer& graph_def, Numbers numbers) {
  TF_Status* status = TF(NewStatus)();
  const auto check = [&] { Require(TF(GetCode)(status) == TF_OK, TF(Message)(status)); };
  TF_Graph* graph = TF(NewGraph)();
  TF(GraphImportGraphDef)(graph, &graph_def, TF(NewImportGraphDefOptions)(), status);
  check();
  TF_Session* session = TF(NewSession)(graph, TF(NewSessionOptions)(), status);
  check();
  const int64_t count = numbers.size();
  TF_Tensor* x = TF(AllocateTensor)(TF_FLOAT, &count, 1, sizeof(numbers));
  std::memcpy(TF(TensorData)(x), numbers.data(), sizeof(numbers));
  const TF_Output feed = {TF(GraphOperationByName)(graph, "x"), 0};
  const TF_Output fetch = {TF(GraphOperationByName)(graph, "Identity"), 0};
  TF_Tensor* y = nullptr;
  TF(SessionRun)(session, nullptr, &feed, &x, 1, &fetch, &y, 1, nullptr, 0, nullptr, status);
  check();
  std::memcpy(numbers.data(), TF(TensorData)(y), sizeof(numbers));
  TF(DeleteSession)(session, status);
  return numbers;
}

}  // namespace

int main(int argc, char** argv) {
  Require(std::strstr(TF(Version)(), "tracefn") == nullptr, "this is not libtensorflow");
  void* plugin = dlopen(argc > 1 ? argv[1] : nullptr, RTLD_NOW | (argc > 2 ? RTLD_DEEPBIND : 0));
  if (plugin == nullptr) Require(false, dlerror());

  // Twice, so that each runs after the other has.
  for (const Numbers& x : {Numbers{0, 1, -2, 3}, Numbers{0.5, -0.25, 4, -8}}) {
    std::array<char, 4096> bytes;
    Numbers ours = x;
    const size_t length =
        Find<decltype(plugin_run)>(plugin, "plugin_run")(ours.data(), bytes.data(), bytes.size());
    Require(length > 0, "the plug-in failed");
    const Numbers theirs = RunInTensorFlow({bytes.data(), length, nullptr}, x);
    for (size_t i = 0; i < x.size(); ++i) {
      Require(std::abs(ours[i] - 2 * std::tanh(x[i])) < 1e-5, "the plug-in's result is wrong");
      Require(std::abs(ours[i] - theirs[i]) < 1e-5, "the results differ");
    }
  }
}
