#include "tracefn/tracer/key_token.h"

#include <algorithm>

#include "tracefn/tracer/errors.h"

namespace tracefn::internal {

KeyToken TextToken(const char* text) {
  if (text == nullptr) throw ValueError("a string argument is a null pointer");
  return TextToken(std::string_view(text));
}

void KeyTokens::Grow() {
  auto larger = std::make_unique<KeyToken[]>(2 * capacity_);
  std::copy_n(data_, size_, larger.get());
  heap_ = std::move(larger);
  data_ = heap_.get();
  capacity_ *= 2;
}

}  // namespace tracefn::internal
