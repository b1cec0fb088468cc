#include <tracefn/tracefn.h>

namespace tf = tracefn;

int main() {
  auto affine = tf::function([](const tf::Tensor& x, const tf::Tensor& w, const tf::Tensor& b) {
    return tf::matmul(x, w) + b;
  });
  const tf::Tensor x = tf::constant({{1.0f, 2.0f}});
  const tf::Tensor w = tf::constant({{2.0f}, {3.0f}});
  fmt::print("{}\n", affine(x, w, 4.0f));
}
