#include <absl/strings/str_replace.h>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/tf1/lower.h"
#include "tracefn/tools/command/output.h"

namespace tracefn::internal {

absl::Status OpsCommand() {
  std::string text;
  for (const OpDef* op : AllOps().ops()) {
    text += fmt::format("{} ({}) -> ({})", op->name, op->inputs, op->outputs);
    const std::string attrs = absl::StrReplaceAll(std::string(op->attrs), {{"\n", "\\n"}});
    text += attrs.empty() ? "\n" : fmt::format(" {{{}}}\n", attrs);
  }
  for (const std::string_view op : LoweredOps(AllOps())) {
    text += fmt::format("{} [TensorFlow 1, lowered on loading]\n", op);
  }
  return Print(text);
}

}  // namespace tracefn::internal
