// A program of its own, since it replaces operator new.
#include <array>
#include <cstdlib>
#include <new>

#include "tracefn/tests/tracer/helpers.h"

// Under AddressSanitizer small arrays come from the heap, and operator new is the sanitizer's.
#ifndef __SANITIZE_ADDRESS__

namespace {
constinit thread_local int allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  void* memory = std::malloc(bytes == 0 ? 1 : bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace tracefn::test {
namespace {

int AllocationsOnceWarm(const auto& call) {
  call();
  call();
  const int before = allocations;
  call();
  return allocations - before;
}

Tensor Affine(const Tensor& x, const Tensor& w, const Tensor& b) { return matmul(x, w) + b; }

TEST(HotPath, ACachedCallWithASmallResultAllocatesNothing) {
  const Tensor x = Ones({1, 2}), w = Ones({2, 1}), b = Ones({});
  const auto f = function(Affine);
  EXPECT_EQ(AllocationsOnceWarm([&] { f(x, w, b); }), 0);
  EXPECT_EQ(AllocationsOnceWarm([&] { f(x, w, 4.0F); }), 0);
  const auto keyed =
      function([](const Tensor& a, const std::string&, int) { return std::pair(a, -a); });
  EXPECT_EQ(AllocationsOnceWarm([&] {
              keyed(x, "a string that is too long to be held in place", 1);
              keyed(w, "another key", 2);
            }),
            0);
  EXPECT_GT(AllocationsOnceWarm([&] { function(Affine)(x, w, b); }), 0) << "the count works";
}

TEST(HotPath, ARunnerAllocatesNothingEvenWhenItIsRebound) {
  const Tensor w = Ones({300, 300});
  const auto f =
      function([&](const Tensor& x) { return Affine(x, w, constant(1.0F)); }, {.threads = 1});
  Runner runner(f.get_concrete_function(TensorSpec({none, 300})));
  std::array<std::array<float, 600>, 2> inputs = {}, outputs = {};
  inputs[1].fill(1);
  EXPECT_EQ(AllocationsOnceWarm([&] {
              for (int i : {0, 1}) {
                runner.bind_input(borrow(inputs[i], {2, 300}));
                runner.bind_output(std::span(outputs[i]));
                runner.run().throw_if_error();
              }
            }),
            0);
  EXPECT_THAT(outputs[0], testing::Each(1));
  EXPECT_THAT(outputs[1], testing::Each(301));
}

}  // namespace
}  // namespace tracefn::test

#endif
