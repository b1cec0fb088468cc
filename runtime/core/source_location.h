#pragma once

namespace tracefn {

// A line of the user's program. As a default argument, `= Here()` is the line of the call.
struct SourceLocation {
  const char* file = nullptr;  // null where no line is known
  int line = 0;

  static constexpr SourceLocation Here(const char* file = __builtin_FILE(),
                                       int line = __builtin_LINE()) {
    return {file, line};
  }
};

}  // namespace tracefn
