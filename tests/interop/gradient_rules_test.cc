// TensorFlow runs the graph of each gradient rule, with its own gradient kernels.
#include "tracefn/runtime/formats/npy.h"
#include "tracefn/tests/interop/tensorflow.h"
#include "tracefn/tests/tracer/gradients/rules/application.h"

namespace tracefn::test {
namespace {

using internal::TensorAccess;
using internal::ValueOrThrow;

// TensorFlow's CPU kernels have no channels-first layout, and no gradients for dilations or groups.
// It has dropped TopK, and cannot infer the shape of a band of diagonals with open dimensions.
bool RunsInTensorFlow(const RuleCase& row, const Application& application) {
  const auto* format = row.attrs.Find<std::string>("data_format");
  const bool is_windowed = row.attrs.Find("strides") != nullptr;
  if (is_windowed && ((format != nullptr && *format == "NCHW") || row.attrs.Find("dilations")))
    return false;
  if (row.op == "Conv2D" && application.inputs[0].shape()[3] != application.inputs[1].shape()[2])
    return false;
  return !application.variable && row.op != "TopK" && row.op != "MatrixSetDiagV3";
}

TEST_F(TensorFlow, RunsOurGradientRulesWithOurResults) {
  struct Run {
    std::string folder;
    Outputs ours;
  };
  std::vector<Run> runs;
  for (const RuleCase& row : AllRuleCases()) {
    Application application = Application::Of(row);
    if (!RunsInTensorFlow(row, application)) continue;
    // It pools volumes only in float32.
    if (row.op.find("Pool3D") != row.op.npos) {
      for (const size_t i : application.sources)
        application.inputs[i] = cast(application.inputs[i], float32);
    }
    const std::string folder = fmt::format("{}_{}/", row.op, runs.size());
    const Tensors arguments = application.Arguments();
    const ConcreteFunction traced =
        application.Traced(arguments, Application::Known::kRanksAndIntegers);
    const GraphDef graph = traced.graph().as_graph_def();
    Write(folder + "graph.pb", graph.serialize());
    Write(folder + "fetches.txt", FetchesOf(graph, traced.outputs().size()));
    for (size_t i = 0; i < arguments.size(); ++i) {
      Write(fmt::format("{}feeds/{}.npy", folder, traced.inputs()[i].name()),
            ValueOrThrow(internal::NpyBytes(TensorAccess::array(arguments[i]))));
    }
    runs.push_back({folder + "pb/", traced.call_flat(arguments)});
  }

  ASSERT_TRUE(Start("run"));

  for (const auto& [folder, ours] : runs) {
    if (Exists(folder + "error.txt")) {
      ADD_FAILURE() << folder << ": " << Read(folder + "error.txt").substr(0, 500);
      continue;
    }
    for (size_t i = 0; i < ours.size(); ++i) {
      const auto theirs =
          ValueOrThrow(internal::ParseNpy(Read(fmt::format("{}{}.npy", folder, i))));
      const double tolerance = ours[i].dtype() == float32 ? 1e-5 : 1e-9;
      EXPECT_TRUE(internal::Matches(TensorAccess::array(ours[i]), theirs, {tolerance, tolerance}))
          << folder << i;
    }
  }
}

}  // namespace
}  // namespace tracefn::test
