// Printing that is part of the graph, and so happens in every call of a traced function.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {
namespace internal {

// A tensor, or something whose text is fixed when it is traced.
struct PrintItem {
  template <typename T>
    requires(!std::same_as<T, PrintItem> && OperandLike<T>)
  PrintItem(const T& value, SourceLocation at = SourceLocation::Here())
      : operand(OperandAt(value, at)) {}
  PrintItem(const TensorShape& shape, SourceLocation at = SourceLocation::Here())
      : operand(to_string(shape), at) {}
  PrintItem(DType dtype, SourceLocation at = SourceLocation::Here())
      : operand(to_string(dtype), at) {}

  Operand operand;
};

}  // namespace internal

struct PrintOptions {
  std::string output_stream = "stderr";  // or "stdout"
  int64_t summarize = 3;                 // elements at each end of an axis, or -1 for all
  std::string sep = " ";
  std::string end = "\n";
};

// tf::print({"loss", loss}, {.sep = ": "}).
void print(std::initializer_list<internal::PrintItem> inputs, const PrintOptions& options = {},
           SourceLocation location = SourceLocation::Here());

// tf::print("loss", loss): tensors, plain data, shapes and dtypes.
template <typename... Rest>
  requires(std::convertible_to<const Rest&, internal::PrintItem> && ...)
void print(const internal::PrintItem& first, const Rest&... rest) {
  print({first, rest...}, PrintOptions(), first.operand.location());
}

namespace config {

// Sends what graphs print to `stream`, whatever their output_stream, and returns the former one.
// Null restores the default. Each print is written whole, from one thread at a time.
std::ostream* set_print_stream(std::ostream* stream);

}  // namespace config

namespace strings {

struct FormatOptions {
  std::string placeholder = "{}";
  int64_t summarize = 3;
};
// A scalar string: the template, with each placeholder replaced by an input as tf::print shows it.
Tensor format(std::string_view text_template, const Operands& inputs,
              const FormatOptions& options = {});

}  // namespace strings
}  // namespace tracefn
