// What the ops on strings share, also with those that parse text and records.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// The estimates of time are for short strings, and say nothing of a long one.
inline void CheckInterruptIfLong(std::string_view text) {
  if (text.size() > 1000) CheckInterrupt();
}

// A kernel that calls map(text, result) for each string of input 0 and its element of output 0.
// If `map` returns a status it runs on one thread, so that the first bad element is the one named.
// It writes a string as WriteText allows.
template <typename Result, typename Map>
KernelPtr MapStrings(const PrepareContext& context, double nanos_each, Map map) {
  const int64_t count = context.shape(0).num_elements();
  const KernelNeeds needs = {.nanos = nanos_each * static_cast<double>(count)};
  return MakeKernel(needs, [=, map = std::move(map)](const RunArgs& args) -> absl::Status {
    const auto* texts = args.in<std::string>(0);
    auto* results = args.out<Result>();
    const auto map_one = [&](int64_t i) {
      CheckInterruptIfLong(texts[i]);
      if constexpr (std::is_same_v<Result, std::string>) {
        return WriteText(results[i], [&] { return map(texts[i], results[i]); });
      } else {
        return map(texts[i], results[i]);
      }
    };
    if constexpr (std::is_void_v<decltype(map_one(0))>) {
      args.parallel.ForRanges(count, nanos_each, [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) map_one(i);
      });
    } else {
      for (int64_t i = 0; i < count; ++i) RETURN_IF_ERROR(map_one(i));
    }
    return absl::OkStatus();
  });
}

// An output of an op that sizes its own.
template <typename T>
absl::StatusOr<T*> AllocateAs(const RunArgs& args, int output, const Shape& shape) {
  ASSIGN_OR_RETURN(void* const elements, args.Allocate(output, shape));
  return static_cast<T*>(elements);
}

// The position among `choices` of the value of a string attribute.
absl::StatusOr<int> ReadChoice(const OpContext& context, std::string_view attr,
                               std::initializer_list<std::string_view> choices);

// Bytes of any kind, escaped and cut short for a message.
std::string Printable(std::string_view bytes);

// Reads a number with optional white space around it, whatever the locale. False if there is none,
// or if it is an integer that does not fit.
using NumberParser = bool (*)(std::string_view text, void* number);
inline constexpr DTypeSet kParsedTypes = {DType::kFloat32, DType::kFloat64, DType::kInt32,
                                          DType::kInt64,   DType::kUInt32,  DType::kUInt64};
NumberParser ParserFor(DType dtype);

// Row i of a ragged tensor is its values [splits[i], splits[i + 1]). Splits are int32 or int64.
using RowSplits = std::vector<int64_t>;

// Refuses splits that do not rise from 0 to `values`. `what` names them in the error.
absl::StatusOr<RowSplits> ReadSplits(DType dtype, const void* splits, int64_t count, int64_t values,
                                     std::string_view what);
absl::Status WriteSplits(const RowSplits& splits, DType dtype, const RunArgs& args, int output);

// The indices and the dense shape of the sparse matrix whose rows are filled from the left.
absl::Status WriteSparseRows(const RowSplits& splits, const RunArgs& args, int indices_output,
                             int shape_output);

}  // namespace tracefn::internal
