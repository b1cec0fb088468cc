#include "tracefn/tracer/inspect/stand_ins.h"

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/tf1/lower.h"

namespace tracefn::internal {
namespace {

constexpr int kMostOutputs = 1024;

class StandIn final : public OpenOp {
 public:
  StandIn(std::string_view name, int outputs)
      : definition_{.name = name, .traits = kSizesOutputs | kStateful}, outputs_(outputs) {
    signature_.open = this;
    signature_.attrs = {{.name = "_input_types",
                         .kind_name = "types",
                         .allowed = kAllTypes | kHandleTypes,
                         .default_value = {}}};
    signature_.inputs = {{.name = "inputs", .type_attr = 0, .is_list = true}};
    signature_.outputs = {{"output"}};
    definition_.parsed = &signature_;
  }

  const OpDef& definition() const { return definition_; }

  absl::Status AddOutputTypes(Attrs& attrs, std::span<const TensorInfo> inputs) const override {
    DType dtype = inputs.empty() ? DType::kFloat32 : inputs[0].dtype;
    for (const char* name : {"T", "dtype", "out_type", "output_type", "Tout"}) {
      if (const auto* stated = attrs.Find<DType>(name)) dtype = *stated;
    }
    if (SizeOf(dtype) == 0) return Unimplemented("dtype {} is not supported", NameOf(dtype));
    attrs.Set(kOutputTypes, std::vector<DType>(outputs_, dtype));
    return absl::OkStatus();
  }

  absl::Status Infer(const Call&, std::span<TensorInfo>) const override { return absl::OkStatus(); }
  KernelPtr Prepare(const Call&, std::span<const TensorInfo>) const override { return nullptr; }

 private:
  Signature signature_;
  OpDef definition_;
  int outputs_;
};

}  // namespace

StandIns::StandIns(const Subject& subject) : subject_(subject) {
  Define(subject_.graph.nodes, subject_.endpoints().fetches);
  for (auto& [name, function] : subject_.graph.library) {
    auto copy = std::make_shared<SourceFunction>(*function);
    std::vector<std::string> results;
    results.reserve(copy->results.size());
    for (const SourceFunction::Result& result : copy->results) results.push_back(result.tensor);
    Define(copy->nodes, results);
    function = std::move(copy);
  }
}

void StandIns::Define(std::vector<SourceNode>& nodes, std::span<const std::string> results) {
  struct Reads {
    int last = 0;
    std::set<std::string_view> arguments;
  };
  HashMap<std::string_view, Reads> reads;
  const auto add_reads = [&](std::span<const std::string> tensors) {
    for (const std::string& tensor : tensors) {
      const TensorName name = ParseTensorName(tensor);
      Reads& read = reads[name.node];
      read.last = std::max(read.last, name.index);
      if (!name.argument.empty()) read.arguments.insert(name.argument);
    }
  };
  add_reads(results);
  for (const SourceNode& node : nodes) add_reads(node.inputs);

  const std::vector<std::string_view> lowered = LoweredOps(*subject_.registry);
  for (SourceNode& node : nodes) {
    const Reads& read = reads[std::string_view(node.name)];
    // A function names outputs by their arguments, whose order only the op's definition tells.
    if (DefinitionOf(node, *subject_.registry) != nullptr ||
        subject_.graph.library.contains(node.op) || std::ranges::binary_search(lowered, node.op) ||
        read.arguments.size() > 1 || read.last >= kMostOutputs) {
      continue;
    }
    auto op = std::make_unique<StandIn>(*names_.insert(node.op).first, read.last + 1);
    node.definition = &op->definition();
    ops_.push_back(std::move(op));
  }
}

}  // namespace tracefn::internal
