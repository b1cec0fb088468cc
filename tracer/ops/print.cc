#include "tracefn/tracer/ops/print.h"

#include "tracefn/ops/debug/debug_ops.h"
#include "tracefn/ops/debug/print_stream.h"
#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn {

using namespace internal;

namespace {

// As Python prints a number, a string or a list of them.
std::string PlainText(const Array& values, bool in_list = false) {
  const Shape& shape = values.shape();
  if (shape.rank() == 0) {
    if (values.dtype() != string) return ArrayText(values);
    const std::string& text = values.elements<std::string>()[0];
    return in_list ? fmt::format("'{}'", text) : text;
  }
  const Shape row(std::span(shape.dims()).subspan(1));
  std::string text = "[";
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0) text += ", ";
    text += PlainText(values.View(row, i * row.num_elements()), true);
  }
  return text + ']';
}

// One that no piece holds, and that none can form with its neighbours: it starts with its only '{'
// and ends with its only '}'.
std::string PlaceholderAmong(std::span<const std::string> pieces) {
  std::string placeholder = "{}";
  for (size_t i = 0; i < pieces.size();) {
    if (pieces[i].find(placeholder) == std::string::npos) {
      ++i;
    } else {
      placeholder.insert(1, 1, '_');
      i = 0;
    }
  }
  return placeholder;
}

// Alone, such a tensor is printed as it is, without quotes or escapes.
bool IsScalarStringTensor(const Operand& operand) {
  return operand.literal() == nullptr && DTypeOf(operand) == string &&
         StaticShapeOf(operand) == Shape();
}

}  // namespace

void print(std::initializer_list<PrintItem> inputs, const PrintOptions& options,
           SourceLocation location) {
  const CallSite site(location);
  const Attrs attrs = {{"end", options.end}, {"output_stream", options.output_stream}};
  if (inputs.size() == 1 && IsScalarStringTensor(inputs.begin()->operand)) {
    Apply(kPrintV2, {inputs.begin()->operand}, attrs);
    return;
  }
  std::vector<Operand> tensors;
  std::vector<std::string> pieces(1);  // the text around them
  for (const PrintItem& item : inputs) {
    if (&item != inputs.begin()) pieces.back() += options.sep;
    if (item.operand.literal() == nullptr) {
      tensors.push_back(item.operand);
      pieces.emplace_back();
    } else {
      pieces.back() += PlainText(ConstantValueOf(item.operand));
    }
  }
  const std::string placeholder = PlaceholderAmong(pieces);
  std::string text = pieces[0];
  for (size_t i = 1; i < pieces.size(); ++i) text += placeholder + pieces[i];
  Apply(kPrintV2,
        {strings::format(text, tensors,
                         {.placeholder = placeholder, .summarize = options.summarize})},
        attrs);
}

std::ostream* config::set_print_stream(std::ostream* stream) { return SetPrintStream(stream); }

Tensor strings::format(std::string_view text_template, const Operands& inputs,
                       const FormatOptions& options) {
  const CallSite site(inputs.location());
  return Apply(kStringFormat, std::vector<Input>(inputs.items().begin(), inputs.items().end()),
               {{"placeholder", options.placeholder},
                {"summarize", options.summarize},
                {"template", std::string(text_template)}});
}

}  // namespace tracefn
