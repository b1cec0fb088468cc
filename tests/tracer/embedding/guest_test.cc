// What the library does to the process around it.
#include <malloc.h>

#include <bit>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "tracefn/runtime/core/parallel.h"
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

constexpr int kWidth = 512;

int64_t CountThreads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

// A saved model whose two signatures multiply by one variable, large enough to be worth threads.
class Guest : public testing::Test {
 protected:
  Guest() {
    const Variable w(Ones({kWidth, kWidth}));
    const TensorSpec rows({none, kWidth});
    const auto plus = function([&](const Tensor& x) { return matmul(x, w + 1); });
    const auto times = function([&](const Tensor& x) { return matmul(x, w); });
    const auto twice = function([&](const Tensor& x) { return matmul(matmul(x, w), w); });
    saved_model::save(path_, {{"serving_default", times.get_concrete_function(rows)},
                              {"folded", plus.get_concrete_function(rows)},
                              {"twice", twice.get_concrete_function(rows)}});
  }

  static bool Computes(const ConcreteFunction& f, float factor = kWidth, float x = 1) {
    const std::vector<float> input(size_t{64} * kWidth, x);
    const std::vector<float> result = Floats(f(borrow(input, {64, kWidth}))[0]);
    return std::ranges::count(result, factor * x) == std::ssize(input);
  }

  // Loads, computes on threads, traces often enough for a warning, and fails.
  void UseEverything() const {
    EXPECT_TRUE(Computes(load(path_, {.threads = 2}).signature()));
    const auto f = function([](const Tensor& x, int n) { return exp(x / n); });
    for (int n = 0; n < 12; ++n) f(random::normal({100}), n);
    EXPECT_THROW(gather(Ones({2}), 5), InvalidArgumentError);
    EXPECT_THROW(load_from_buffer("node { nonsense"), OpError);
    EXPECT_THROW(load_from_buffer("\x0a\x03\x0a\x01\xff").prune({}, {"x"}), Error);
  }

  const ScratchFolder folder_;
  const std::string path_ = folder_ / "model";
};

TEST_F(Guest, PrintsNothing) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  UseEverything();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
}

TEST_F(Guest, HandlesAndBlocksNoSignal) {
  sigset_t before, after;
  pthread_sigmask(SIG_SETMASK, nullptr, &before);
  UseEverything();
  pthread_sigmask(SIG_SETMASK, nullptr, &after);
  for (int signal = 1; signal < NSIG; ++signal) {
    EXPECT_EQ(sigismember(&before, signal), sigismember(&after, signal)) << signal;
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << signal;
#endif
  }
}

// The bits of results that tell the rounding, and whether denormals are made and read.
std::array<uint32_t, 4> ProbeFloatMode() {
  const volatile float one = 1, three = 3, least = std::numeric_limits<float>::min();
  const volatile float denormal = std::numeric_limits<float>::denorm_min();
  return std::bit_cast<std::array<uint32_t, 4>>(
      std::array{one / three, -one / three, least / three, denormal * 0x1p60F});
}

// Calls `test` in the default mode and in others.
void InEachFloatMode(const std::function<void()>& test) {
  std::fenv_t usual;
  std::fegetenv(&usual);
  test();
  std::fesetround(FE_DOWNWARD);
  test();
  std::fesetenv(&usual);
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);  // no denormals, as in audio threads
  test();
  std::fesetenv(&usual);
#elif defined(__aarch64__)
  asm volatile("msr fpcr, %0" : : "r"(uint64_t{1} << 24));  // likewise
  test();
  std::fesetenv(&usual);
#endif
  test();
}

TEST_F(Guest, LeavesTheFloatingPointModeAsItIs) {
  std::set<std::array<uint32_t, 4>> modes;
  InEachFloatMode([&] {
    const auto before = ProbeFloatMode();
    modes.insert(before);
    UseEverything();
    EXPECT_EQ(ProbeFloatMode(), before);
  });
  EXPECT_GE(modes.size(), 2) << "the probe works";
}

TEST(GuestWorkers, ComputeInTheCallersFloatingPointMode) {
  InEachFloatMode([] {
    std::array<std::array<uint32_t, 4>, 2> seen = {};
    std::atomic<int> arrived = 0;
    internal::Parallel(2).For(2, [&](int64_t task, int) {
      // Each waits for the other, so a worker takes one.
      for (++arrived; arrived < 2;) std::this_thread::yield();
      seen[task] = ProbeFloatMode();
    });
    EXPECT_THAT(seen, testing::Each(ProbeFloatMode()));
  });
}

// ThreadSanitizer has a thread of its own, and lets no child start any.
#ifndef __SANITIZE_THREAD__

// A child starts with one thread, whatever ran before.
TEST_F(Guest, StartsNoThreadWhenToldToUseOne) {
  const auto threads_started = [&] {
    const int64_t before = CountThreads();
    const Model model = load(path_, {.threads = 1});
    Runner runner(model.signature("twice"));
    const std::vector<float> input(size_t{64} * kWidth);
    runner.bind_input(borrow(input, {64, kWidth}));
    runner.prepare();
    const bool right = runner.run().ok() && Computes(model.signature("folded"), 2 * kWidth);
    config::set_num_threads(1);
    const Tensor x = Ones({kWidth, kWidth});
    function([&](const Tensor& y) { return matmul(x, y); })(matmul(x, x));
    return right ? static_cast<int>(CountThreads() - before) : 99;
  };
  EXPECT_EQ(InChild(threads_started), 0);
}

TEST_F(Guest, ModelsShareOnePool) {
  const auto threads_started = [&] {
    const int64_t before = CountThreads();
    const std::array models = {load(path_, {.threads = 3}), load(path_, {.threads = 3})};
    for (const Model& model : models) {
      if (!Computes(model.signature())) return 99;
    }
    return static_cast<int>(CountThreads() - before);
  };
  EXPECT_EQ(InChild(threads_started), 2);
}

TEST_F(Guest, AForkedChildGoesOnCallingWithThreads) {
  const ConcreteFunction f = load(path_, {.threads = 2}).signature();
  ASSERT_TRUE(Computes(f));
  const auto child = [&] {
    const int64_t before = CountThreads();
    bool others = false;
    const bool own = Computes(f) && CountThreads() > before;
    std::thread([&] { others = Computes(f); }).join();
    return own && others ? 0 : 1;
  };
  EXPECT_EQ(InChild(child), 0);
  EXPECT_TRUE(Computes(f));
}

#endif

TEST(GuestEntropy, AForkedChildGetsItsOwnButKeepsASeed) {
  const ScratchFolder folder;
  const auto draw = function([] { return random::uniform({8}); });
  const auto in_child = [&] {
    const auto write = [&] {
      folder.Write("drawn", to_string(draw()));
      return 0;
    };
    EXPECT_EQ(InChild(write), 0);
    return folder.Read("drawn");
  };
  const auto here = [&] { return to_string(draw()); };
  draw();
  EXPECT_EQ((std::set{in_child(), in_child(), here()}).size(), 3);
  random::set_seed(7);
  const std::string childs = in_child();
  EXPECT_EQ(childs, here());
  random::set_seed(std::nullopt);
}

// Sanitizers have a heap of their own.
#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_F(Guest, FunctionsOfAModelShareTheirWeightsAlsoPacked) {
  const auto heap = [] { return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  constexpr int64_t kWeightBytes = int64_t{4} * kWidth * kWidth;
  const Model model = load(path_, {.threads = 1});
  const Tensor x = Ones({8, kWidth});
  const int64_t at_first = heap();
  model.signature()(x);
  const int64_t with_one = heap();
  ASSERT_GT(with_one - at_first, kWeightBytes) << "the measure works";

  model.signature("twice")(x);
  const auto traced =
      function([&](const Tensor& y) { return model.signature()(-y)[0]; }, {.threads = 1});
  traced(x);
  Runner runner(model.signature());
  runner.bind_input(x);
  runner.prepare();
  EXPECT_LT(heap() - with_one, kWeightBytes / 2);
}
#endif

TEST_F(Guest, CallersOnManyThreadsShareAModel) {
  const Model model = load(path_, {.threads = 2});
  std::vector<std::thread> threads(6);
  for (int i = 0; i < std::ssize(threads); ++i) {
    threads[i] = std::thread([&, x = static_cast<float>(i)] {
      EXPECT_TRUE(Computes(model.signature(), kWidth, x));
      EXPECT_TRUE(Computes(model.signature("twice"), kWidth * kWidth, x));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace tracefn::test
