#include "tracefn/ops/strings/common.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <limits>

#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

template <typename T>
bool ParseNumber(std::string_view text, void* number) {
  if constexpr (std::is_same_v<T, float>) {
    return absl::SimpleAtof(ToAbsl(text), static_cast<T*>(number));
  } else if constexpr (std::is_same_v<T, double>) {
    return absl::SimpleAtod(ToAbsl(text), static_cast<T*>(number));
  } else {
    return absl::SimpleAtoi(ToAbsl(text), static_cast<T*>(number));
  }
}

}  // namespace

absl::StatusOr<int> ReadChoice(const OpContext& context, std::string_view attr,
                               std::initializer_list<std::string_view> choices) {
  const std::string& value = context.attr<std::string>(attr);
  const auto* found = std::ranges::find(choices, value);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string listed;
  for (const std::string_view choice : choices) {
    listed += fmt::format("{}'{}'", listed.empty() ? "" : ", ", choice);
  }
  return InvalidArgument("{} '{}' is not one of {}", attr, Printable(value), listed);
}

std::string Printable(std::string_view bytes) {
  constexpr size_t kShown = 200;
  return absl::CHexEscape(ToAbsl(bytes.substr(0, kShown))) + (bytes.size() > kShown ? "..." : "");
}

NumberParser ParserFor(DType dtype) {
  return Visit<kParsedTypes>(dtype, []<typename T>() { return &ParseNumber<T>; });
}

absl::StatusOr<RowSplits> ReadSplits(DType dtype, const void* splits, int64_t count, int64_t values,
                                     std::string_view what) {
  if (count == 0) return InvalidArgument("{} must not be empty", what);
  RowSplits read = Visit<kIndexTypes>(dtype, [&]<typename T>() {
    return RowSplits(static_cast<const T*>(splits), static_cast<const T*>(splits) + count);
  });
  if (read.front() != 0) return InvalidArgument("{}[0] must be 0, but is {}", what, read.front());
  if (const auto drop = std::ranges::is_sorted_until(read); drop != read.end()) {
    return InvalidArgument("{} must not decrease, but {}[{}] = {} follows {}", what, what,
                           drop - read.begin(), *drop, drop[-1]);
  }
  if (read.back() != values) {
    return InvalidArgument("{} must end with the number of values, {}, but ends with {}", what,
                           values, read.back());
  }
  return read;
}

absl::Status WriteSplits(const RowSplits& splits, DType dtype, const RunArgs& args, int output) {
  return Visit<kIndexTypes>(dtype, [&]<typename T>() -> absl::Status {
    if (splits.back() > std::numeric_limits<T>::max()) {
      return InvalidArgument("{} values are too many for {} splits", splits.back(), NameOf(dtype));
    }
    ASSIGN_OR_RETURN(T* const written, AllocateAs<T>(args, output, {std::ssize(splits)}));
    std::ranges::transform(splits, written, [](int64_t split) { return static_cast<T>(split); });
    return absl::OkStatus();
  });
}

absl::Status WriteSparseRows(const RowSplits& splits, const RunArgs& args, int indices_output,
                             int shape_output) {
  ASSIGN_OR_RETURN(int64_t* indices, AllocateAs<int64_t>(args, indices_output, {splits.back(), 2}));
  ASSIGN_OR_RETURN(int64_t* const shape, AllocateAs<int64_t>(args, shape_output, {2}));
  shape[0] = std::ssize(splits) - 1;
  shape[1] = 0;
  for (int64_t row = 0; row < shape[0]; ++row) {
    const int64_t length = splits[row + 1] - splits[row];
    shape[1] = std::max(shape[1], length);
    for (int64_t column = 0; column < length; ++column) {
      *indices++ = row;
      *indices++ = column;
    }
  }
  return absl::OkStatus();
}

}  // namespace tracefn::internal
