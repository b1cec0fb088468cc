#include "tracefn/ops/debug/debug_ops.h"

#include <cmath>
#include <string>
#include <vector>

#include "tracefn/ops/debug/print_stream.h"
#include "tracefn/ops/debug/summarize.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Lets a kernel see its inputs as arrays.
class InputArrays {
 public:
  explicit InputArrays(const PrepareContext& context) {
    for (int i = 0; i < context.num_inputs(); ++i) {
      inputs_.push_back({context.dtype(i), context.shape(i)});
    }
  }

  int size() const { return static_cast<int>(inputs_.size()); }
  Array Borrow(const RunArgs& args, int input) const {
    return Array::Borrow(inputs_[input].dtype, inputs_[input].shape, args.inputs[input]);
  }

 private:
  std::vector<TensorInfo> inputs_;
};

absl::Status InferAssert(InferContext& context) {
  return CheckRank(context.shape(0), 0, "condition");
}

absl::StatusOr<KernelPtr> PrepareAssert(PrepareContext& context) {
  return MakeKernel({.nanos = 1},
                    [inputs = InputArrays(context),
                     limit = context.attr<int64_t>("summarize")](const RunArgs& args) {
                      if (*args.in<bool>(0)) return absl::OkStatus();
                      constexpr size_t kMostBytes = 1 << 16;
                      std::string data;
                      for (int i = 1; i < inputs.size() && data.size() <= kMostBytes; ++i) {
                        data += " [" + SummarizeStart(inputs.Borrow(args, i), limit) + "]";
                      }
                      if (data.size() > kMostBytes) data.replace(kMostBytes, data.npos, "...");
                      return InvalidArgument("assertion failed:{}", data);
                    });
}

// Null if all are finite.
template <typename T>
const char* NameNonFinite(const void* elements, int64_t count) {
  bool has_inf = false;
  bool has_nan = false;
  for (const Widened<T> value : std::span(static_cast<const T*>(elements), count)) {
    if (!std::isfinite(value)) [[unlikely]] {
      (std::isnan(value) ? has_nan : has_inf) = true;
    }
  }
  if (has_inf) return has_nan ? "Inf and NaN" : "Inf";
  return has_nan ? "NaN" : nullptr;
}

absl::StatusOr<KernelPtr> PrepareCheckNumerics(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const int64_t count = context.shape(0).num_elements();
  const auto name_non_finite =
      Visit<kFloatingTypes>(dtype, []<typename T>() { return &NameNonFinite<T>; });
  return MakeKernel({.nanos = 0.5 * static_cast<double>(count), .overwritable_inputs = 1},
                    [=, message = context.attr<std::string>("message")](const RunArgs& args) {
                      if (const char* found = name_non_finite(args.inputs[0], count)) {
                        return InvalidArgument("{} : Tensor had {} values", message, found);
                      }
                      if (args.outputs[0] != args.inputs[0]) {
                        CopyElements(dtype, args.inputs[0], count, args.outputs[0]);
                      }
                      return absl::OkStatus();
                    });
}

absl::Status InferPrint(InferContext& context) {
  const std::string& stream = context.attr<std::string>("output_stream");
  if (stream.starts_with("file://")) {
    return InvalidArgument("output_stream '{}' is not allowed: a graph writes no file", stream);
  }
  if (stream != "stdout" && stream != "stderr" && stream != "log(info)" &&
      stream != "log(warning)" && stream != "log(error)") {
    return InvalidArgument(
        "Unknown output stream: {}, Valid streams are: stdout stderr log(info) log(warning) "
        "log(error)",
        stream);
  }
  return CheckRank(context.shape(0), 0, "input");
}

absl::StatusOr<KernelPtr> PreparePrint(PrepareContext& context) {
  const bool to_stdout = context.attr<std::string>("output_stream") == "stdout";
  return MakeKernel({.nanos = 1000},
                    [to_stdout, end = context.attr<std::string>("end")](const RunArgs& args) {
                      WritePrinted(*args.in<std::string>(0) + end, to_stdout ? stdout : stderr);
                    });
}

// The text around the placeholders: one piece more than there are inputs.
absl::StatusOr<std::vector<std::string>> SplitTemplate(const OpContext& context) {
  const std::string& text = context.attr<std::string>("template");
  const std::string& placeholder = context.attr<std::string>("placeholder");
  if (placeholder.empty()) return InvalidArgument("placeholder must not be empty");
  std::vector<std::string> pieces;
  size_t start = 0;
  for (size_t at = text.find(placeholder); at != text.npos; at = text.find(placeholder, start)) {
    pieces.push_back(text.substr(start, at - start));
    start = at + placeholder.size();
  }
  if (std::ssize(pieces) != context.num_inputs()) {
    return InvalidArgument("num placeholders in template and num inputs must match: {} vs. {}",
                           pieces.size(), context.num_inputs());
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

absl::Status InferStringFormat(InferContext& context) {
  SetScalar(context);
  return SplitTemplate(context).status();
}

absl::StatusOr<KernelPtr> PrepareStringFormat(PrepareContext& context) {
  ASSIGN_OR_RETURN(std::vector<std::string> pieces, SplitTemplate(context));
  return MakeKernel({.nanos = 1000.0 * context.num_inputs()},
                    [pieces = std::move(pieces), inputs = InputArrays(context),
                     edge = context.attr<int64_t>("summarize")](const RunArgs& args) {
                      std::string& text = *args.out<std::string>();
                      SetText(text, pieces[0]);
                      for (int i = 0; i < inputs.size(); ++i) {
                        AppendText(text, SummarizeEdges(inputs.Borrow(args, i), edge));
                        AppendText(text, pieces[i + 1]);
                      }
                    });
}

}  // namespace

constinit const OpDef kAssert = {.name = "Assert",
                                 .inputs = "condition: bool, data: T",
                                 .attrs = "T: types, summarize: int = 3",
                                 .traits = kEffect,
                                 .infer = InferAssert,
                                 .prepare = PrepareAssert};

constinit const OpDef kCheckNumerics = {.name = "CheckNumerics",
                                        .inputs = "tensor: T",
                                        .outputs = "output: T",
                                        .attrs = "T: floating, message: bytes",
                                        .traits = kEffect,
                                        .infer = InferSameShape,
                                        .prepare = PrepareCheckNumerics};

constinit const OpDef kPrintV2 = {.name = "PrintV2",
                                  .inputs = "input: string",
                                  .attrs = "output_stream: bytes = 'stderr', end: bytes = '\n'",
                                  .traits = kEffect,
                                  .infer = InferPrint,
                                  .prepare = PreparePrint};

constinit const OpDef kStringFormat = {
    .name = "StringFormat",
    .inputs = "inputs: T",
    .outputs = "output: string",
    .attrs = "T: types, template: bytes = '%s', placeholder: bytes = '%s', summarize: int = 3",
    .infer = InferStringFormat,
    .prepare = PrepareStringFormat};

OpList DebugOps() {
  static constexpr const OpDef* kOps[] = {&kAssert, &kCheckNumerics, &kPrintV2, &kStringFormat};
  return kOps;
}

}  // namespace tracefn::internal
