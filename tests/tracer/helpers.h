// What the tracer's tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "tracefn/ops/debug/print_stream.h"
#include "tracefn/tracefn.h"

namespace tracefn::test {

using testing::ElementsAre;
using testing::HasSubstr;

// EXPECT_THAT([&] { ... }, Raises<tf::ValueError>("part of the message"));
template <typename E>
auto Raises(const std::string& text) {
  return testing::ThrowsMessage<E>(HasSubstr(text));
}

inline std::string LineText(int line, SourceLocation here = SourceLocation::Here()) {
  return fmt::format("{}:{}]", here.file, line);
}

inline Tensor Ones(const TensorShape& shape) { return constant(1.0F, shape); }
inline std::vector<float> Floats(const Tensor& tensor) { return tensor.to_vector<float>(); }

// Collects what graphs print while it lives.
class Printed {
 public:
  Printed() : former_(internal::SetPrintStream(&stream_)) {}
  ~Printed() { internal::SetPrintStream(former_); }
  std::string text() const { return stream_.str(); }

 private:
  std::ostringstream stream_;
  std::ostream* former_;
};

class RunEagerly {
 public:
  RunEagerly() { config::run_functions_eagerly(true); }
  ~RunEagerly() { config::run_functions_eagerly(false); }
};

}  // namespace tracefn::test
