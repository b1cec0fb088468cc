// Scopes that a function's body opens for a while, on its own thread.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tracefn/runtime/core/source_location.h"

namespace tracefn {

namespace internal {

class Trace;
struct ThreadState;

// Empty, or as in "mlp/dense/".
std::string PresentNameScope();

}  // namespace internal

// While it lives, the names of new nodes and variables start with "<name>/". In a trace, a name
// that is taken gets a suffix: the second "s" is "s_1". One that ends in a slash is whole, and
// reopens that very scope.
//
//   const tf::name_scope scope("encoder");
class [[nodiscard]] name_scope {
 public:
  explicit name_scope(std::string_view name, SourceLocation location = SourceLocation::Here());
  name_scope(const name_scope&) = delete;
  ~name_scope();

 private:
  internal::Trace* trace_;
  std::string prefix_;  // in a trace, the outer one
  const std::string* outer_eager_prefix_ = nullptr;
};

// While it lives, ops run eagerly although a function is being traced, and no tape sees them.
class [[nodiscard]] init_scope {
 public:
  init_scope();
  init_scope(const init_scope&) = delete;
  ~init_scope();

 private:
  std::string prefix_;
  std::unique_ptr<internal::ThreadState> outer_;
};

// False while a function is being traced on this thread.
bool executing_eagerly();

}  // namespace tracefn
