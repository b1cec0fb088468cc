// What a model or an input may make the library take. See docs/limits.md.
#pragma once

#include <cstdint>

namespace tracefn {

// Zero stands for the default.
struct Limits {
  // Bytes of tensors that one call, load or compilation may add. By default three quarters of the
  // memory of the machine, or of the container; at most all of it.
  int64_t call_memory = 0;
  int64_t rank = 0;          // of a tensor: 254, which is also the most
  int64_t nesting = 0;       // conditionals and loops within each other: 64
  int64_t call_depth = 0;    // functions within each other: 1,000
  int64_t nodes = 0;         // that a function needs, with its calls inlined: 1,000,000
  int64_t folding_work = 0;  // estimated milliseconds of it in one compilation: 5,000
  int64_t file_size = 0;     // bytes of a file that is read whole, such as a graph: 2^31 - 1
};

namespace config {

// Replaces all limits of the process. What is compiled already stays as it is. ValueError if one is
// out of range, and then none changes.
void set_limits(const Limits& limits);
// With no zero in it.
Limits get_limits();

}  // namespace config
}  // namespace tracefn
