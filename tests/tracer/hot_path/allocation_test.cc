// A program of its own, since it replaces operator new and pthread_mutex_lock.
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>

#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/helpers.h"

// Sanitizers replace both themselves, and may take small arrays from the heap.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace {
constinit thread_local int allocations = 0;
constinit thread_local int locks = 0;
}  // namespace

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static auto* const lock =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return lock(mutex);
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

Tensor Weights(const IntList& shape) {
  return random::stateless_normal(shape, {1, 2}, {.stddev = 0.2});
}

// Each makes a model with a state of its own, for an input of [12, 32] floats.
using Body = std::function<Tensor(Tensor)>;

Body ConvolutionalNetwork() {
  return [first = Weights({3, 3, 2, 16}), depthwise = Weights({3, 3, 16, 1}),
          second = Weights({1, 1, 16, 32}), dense = Weights({32, 10})](const Tensor& x) {
    Tensor y = nn::relu(nn::conv2d(reshape(x, {1, 12, 16, 2}), first, 1, "SAME") + 0.1F);
    y = nn::relu(nn::depthwise_conv2d(y, depthwise, {1, 1, 1, 1}, "SAME"));
    y = nn::max_pool2d(nn::conv2d(y, second, 1, "SAME"), 2, 2, "VALID");
    return nn::softmax(matmul(reduce_mean(y, {.axis = {1, 2}}), dense));
  };
}

// As Keras writes it: the steps come from one list, and go to another.
Body Lstm() {
  return [w = Weights({32, 64}), u = Weights({16, 64})](const Tensor& x) {
    const TensorArray steps = TensorArray(float32).unstack(reshape(x, {12, 1, 32}));
    const auto step = [&](const Tensor& t, const Tensor& h, const Tensor& c,
                          const TensorArray& outputs) {
      const std::vector<Tensor> z = split(matmul(steps.read(t), w) + matmul(h, u), 4, {.axis = 1});
      const Tensor next_c = sigmoid(z[1]) * c + sigmoid(z[0]) * tanh(z[2]);
      const Tensor next_h = sigmoid(z[3]) * tanh(next_c);
      return std::tuple(t + 1, next_h, next_c, outputs.write(t, next_h));
    };
    const auto last = while_loop(
        [](const Tensor& t, const auto&...) { return t < 12; }, step,
        std::tuple(0, zeros({1, 16}), zeros({1, 16}), TensorArray(float32, {.size = 12})));
    return std::get<3>(last).stack();
  };
}

// The two lists start as one, so the first change copies it.
Body ScanOfTwo() {
  return [](const Tensor& x) {
    const auto [sums, peaks] = scan(
        [](const std::pair<Tensor, Tensor>& so_far, const Tensor& row) {
          return std::pair(so_far.first + row, maximum(so_far.second, row));
        },
        x, std::pair(zeros({32}), zeros({32})));
    return sums * peaks;
  };
}

Body NestedMaps() {
  return [](const Tensor& x) {
    const auto inner = [](const Tensor& row) { return row * row; };
    return map_fn([&](const Tensor& rows) { return map_fn(inner, rows); }, reshape(x, {3, 4, 32}));
  };
}

// The number of turns depends on the data, and is 0 in the first run.
Body LoopThatIndexes() {
  return [](const Tensor& x) {
    const Tensor turns = cast(reduce_max(x), int32) * 3;
    return std::get<1>(while_loop([&](const Tensor& i, const Tensor&) { return i < turns; },
                                  [&](const Tensor& i, const Tensor& sum) {
                                    return std::tuple(i + 1, sum + x[i] + gather(x, i));
                                  },
                                  std::tuple(0, zeros({12, 32}))));
  };
}

// Each run takes a branch that none before has.
Body Branches() {
  return [w = Weights({32, 32}), count = Variable(zeros({12, 32}))](const Tensor& x) {
    return switch_case(
        cast(reduce_max(x), int32), [&] { return -x; }, [&] { return matmul(x, w); },
        [&] { return Tensor(count.assign_add(x)); },
        [&] { return map_fn([](const Tensor& row) { return row + 1; }, x); });
  };
}

Body Stateful() {
  return [w = Variable(Weights({32, 32})), state = Variable(Weights({12, 32})), calls = Variable(0),
          ring = Variable(zeros({4, 32}))](const Tensor& x) {
    state.assign(tanh(matmul(state, w) + x));
    calls.assign_add(1);
    ring.scatter_update(reshape(calls % 4, {1}), reduce_sum(x, {.axis = 0, .keepdims = true}));
    ring[0].assign(x[1]);
    return state + gather(ring, calls % 3);
  };
}

Body LoadedStateful() {
  const ScratchFolder folder;
  saved_model::save(folder / "model",
                    function(Stateful()).get_concrete_function(TensorSpec({12, 32})));
  return [serve = load(folder / "model").signature()](const Tensor& x) { return serve(x)[0]; };
}

struct RealTimeCase {
  const char* name;
  Body (*make)();
};

class RealTime : public testing::TestWithParam<RealTimeCase> {
 protected:
  static constexpr int kRuns = 4;

  RealTime() { runner_.bind_input(borrow(input_, {12, 32})); }

  bool Run(int run) {
    for (size_t i = 0; i < input_.size(); ++i) {
      input_[i] = static_cast<float>(run) + static_cast<float>(i % 7) / 8;
    }
    return runner_.run().ok();
  }

  // On a new thread, which has nothing cached. Each result must be that of eager execution.
  void ExpectQuietFrom(int first) {
    const Body twin = GetParam().make();
    for (int run = 0; run < kRuns; ++run) {
      SCOPED_TRACE(run);
      std::thread([&] {
        const int allocations_before = allocations, locks_before = locks;
        const bool ok = Run(run);
        const int allocated = allocations - allocations_before, locked = locks - locks_before;
        EXPECT_TRUE(ok);
        EXPECT_EQ(run < first ? 0 : allocated, 0);
        EXPECT_EQ(run < first ? 0 : locked, 0);
      }).join();
      EXPECT_THAT(
          Floats(runner_.output()),
          testing::Pointwise(testing::FloatNear(1e-4F), Floats(twin(borrow(input_, {12, 32})))));
    }
  }

  std::array<float, size_t{12} * 32> input_ = {};
  Runner runner_{
      function(GetParam().make(), {.threads = 1}).get_concrete_function(TensorSpec({12, 32}))};
};

TEST_P(RealTime, RunsAfterTheFirstNeitherAllocateNorLock) { ExpectQuietFrom(1); }

TEST_P(RealTime, NorDoesTheFirstOnceItIsPrepared) {
  runner_.prepare();
  ExpectQuietFrom(0);
}

constexpr int kMadeACall = 2;
constexpr int kNoFilter = 3;

// Runs `body` in a child that may do nothing but exit.
int WithoutSystemCalls(const std::function<bool()>& body) {
  return InChild([&] {
    sock_filter only_exit[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)};
    const sock_fprog filter = {std::size(only_exit), only_exit};
    std::signal(SIGSYS, [](int) { _exit(kMadeACall); });
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
      return kNoFilter;
    }
    return body() ? 0 : 1;
  });
}

TEST_P(RealTime, RunsMakeNoSystemCall) {
  const int probe = WithoutSystemCalls([] { return getppid() > 0; });
  if (probe == kNoFilter) GTEST_SKIP() << "there is no seccomp";
  ASSERT_EQ(probe, kMadeACall) << "the filter works";
  runner_.prepare();
  EXPECT_EQ(WithoutSystemCalls([&] { return Run(0) && Run(1) && Run(2) && Run(3); }), 0);
}

constexpr RealTimeCase kRealTimeCases[] = {{"ConvolutionalNetwork", ConvolutionalNetwork},
                                           {"Lstm", Lstm},
                                           {"ScanOfTwo", ScanOfTwo},
                                           {"NestedMaps", NestedMaps},
                                           {"LoopThatIndexes", LoopThatIndexes},
                                           {"Branches", Branches},
                                           {"Stateful", Stateful},
                                           {"LoadedStateful", LoadedStateful}};
INSTANTIATE_TEST_SUITE_P(HotPath, RealTime, testing::ValuesIn(kRealTimeCases),
                         [](const auto& info) { return info.param.name; });

TEST(HotPath, SeededDrawsNeitherAllocateNorLock) {
  random::set_seed(5);
  Runner runner(function([] { return random::uniform({99}) + random::normal({99}, {.seed = 3}); },
                         {.threads = 1})
                    .get_concrete_function());
  EXPECT_EQ(AllocationsOnceWarm([&] { runner.run().throw_if_error(); }), 0);
  const int before = locks;
  runner.run().throw_if_error();
  EXPECT_EQ(locks, before);
  random::set_seed(std::nullopt);

  std::mutex mutex;
  const std::lock_guard lock(mutex);
  EXPECT_GT(locks, before) << "the count works";
}

}  // namespace
}  // namespace tracefn::test

#else

TEST(HotPath, IsNotCountedUnderASanitizer) {
  GTEST_SKIP() << "the sanitizer replaces operator new and the locks, and makes system calls";
}

#endif
