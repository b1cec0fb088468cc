#include "tracefn/tools/benchmark/scaling.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <functional>
#include <limits>

#include "tracefn/tracefn.h"

#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
#include <malloc.h>
#define TRACEFN_HAS_MALLINFO2
#endif

namespace tracefn::benchmarks {
namespace {

namespace fs = std::filesystem;

constexpr int kFewNodes = 10'000;
constexpr int kManyNodes = 100'000;
constexpr int kWarmUpNodes = 100;
constexpr int kRounds = 5;
constexpr double kMostRatio = 15;
constexpr double kMostGrowthMegabytes = 1;

double CpuMillis() { return 1e3 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double PeakMegabytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return static_cast<double>(usage.ru_maxrss) / 1e6;
#else
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
#endif
}

// What is allocated and not freed. Only glibc tells; elsewhere the peak stands in.
double LiveMegabytes() {
#ifdef TRACEFN_HAS_MALLINFO2
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6;
#else
  return PeakMegabytes();
#endif
}

// Peak memory only rises, and a heap remembers its past, so each figure needs a process of its own.
template <typename Figures>
Figures InChild(const std::function<Figures()>& measure) {
  int ends[2];
  if (pipe(ends) != 0) throw std::runtime_error("cannot make a pipe");
  std::fflush(stdout);
  const pid_t child = fork();
  Figures figures = {};
  if (child == 0) {
    figures = measure();
    _exit(write(ends[1], &figures, sizeof figures) == sizeof figures ? 0 : 1);
  }
  close(ends[1]);
  const bool has_answered = read(ends[0], &figures, sizeof figures) == sizeof figures;
  close(ends[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  if (!has_answered) throw std::runtime_error("a measuring process has failed");
  return figures;
}

Tensor Chain(Tensor x, int nodes) {
  for (int i = 0; i < nodes; i += 2) x = tanh(x) + x;
  return x;
}

Tensor Fan(Tensor x, int nodes) {
  std::vector<Tensor> parts;
  for (int i = 0; i < nodes; i += 3) parts.push_back(tanh(x * static_cast<float>(i)));
  return concat(parts, 0);
}

Tensor Constants(Tensor x, int nodes) {
  for (int i = 0; i < nodes; i += 2) x = x + static_cast<float>(i);
  return x;
}

// Inlined, a call is three nodes.
Tensor Calls(Tensor x, int nodes) {
  const auto step = function([](const Tensor& v) { return tanh(v) + v; });
  for (int i = 0; i < nodes; i += 3) x = step(x);
  return x;
}

struct Form {
  std::string_view name;
  Tensor (*build)(Tensor x, int nodes);
};
constexpr Form kForms[] = {
    {"chain", Chain}, {"fan", Fan}, {"constants", Constants}, {"calls", Calls}};

enum class Stage { kTrace, kCompile, kLoadBinary, kLoadText };
constexpr std::pair<Stage, std::string_view> kStages[] = {{Stage::kTrace, "trace"},
                                                          {Stage::kCompile, "compile"},
                                                          {Stage::kLoadBinary, "load binary"},
                                                          {Stage::kLoadText, "load text"}};

struct Cost {
  double millis = std::numeric_limits<double>::infinity();
  double megabytes = std::numeric_limits<double>::infinity();
};

// The graphs of one form, and their files.
class Graphs {
 public:
  explicit Graphs(const Form& form)
      : form_(form), folder_(fs::temp_directory_path() / fmt::format("tracefn_{}", getpid())) {
    if (!fs::create_directory(folder_)) throw std::runtime_error(folder_.string() + " exists");
    InChild<bool>([&] {
      for (const int nodes : {kWarmUpNodes, kFewNodes, kManyNodes}) {
        const GraphDef graph_def = Trace(nodes).graph().as_graph_def();
        std::ofstream(File(Stage::kLoadBinary, nodes), std::ios::binary) << graph_def.serialize();
        std::ofstream(File(Stage::kLoadText, nodes)) << graph_def;
      }
      return true;
    });
  }
  Graphs(const Graphs&) = delete;
  ~Graphs() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  // Lowers `least` to the cost of one more round.
  void Measure(Stage stage, int nodes, Cost& least) const {
    const Cost cost = InChild<Cost>([&] {
      Millis(stage, kWarmUpNodes);  // so that no fixed cost flatters the ratio
      const double before = PeakMegabytes();
      const double millis = Millis(stage, nodes);
      return Cost{millis, PeakMegabytes() - before};
    });
    least = {std::min(least.millis, cost.millis), std::min(least.megabytes, cost.megabytes)};
  }

 private:
  std::string File(Stage stage, int nodes) const {
    return folder_ / fmt::format("{}.{}", nodes, stage == Stage::kLoadText ? "pbtxt" : "pb");
  }

  ConcreteFunction Trace(int nodes) const {
    const auto body = [&](const Tensor& x) { return form_.build(x, nodes); };
    return function(body, {.args = {"x"}}).get_concrete_function(TensorSpec({64}));
  }

  double Millis(Stage stage, int nodes) const {
    const bool loads = stage == Stage::kLoadBinary || stage == Stage::kLoadText;
    double start = CpuMillis();
    const Model model = loads ? load(File(stage, nodes)) : Model();
    const ConcreteFunction made = loads ? model.prune({"x"}, {"Identity"}) : Trace(nodes);
    if (stage == Stage::kCompile) {
      start = CpuMillis();
      made(zeros({64}));
    }
    return CpuMillis() - start;
  }

  const Form& form_;
  const fs::path folder_;
};

bool ReportSizes() {
  fmt::print("{} nodes, then {} (the ratios must be at most {})\n", kFewNodes, kManyNodes,
             kMostRatio);
  fmt::print("{:23}{:>16}{:>7}{:>16}{:>7}\n", "", "CPU ms", "ratio", "peak MB", "ratio");
  bool is_linear = true;
  for (const Form& form : kForms) {
    const Graphs graphs(form);
    for (const auto& [stage, stage_name] : kStages) {
      Cost few;
      Cost many;
      for (int round = 0; round < kRounds; ++round) {
        graphs.Measure(stage, kFewNodes, few);
        graphs.Measure(stage, kManyNodes, many);
      }
      const double time = many.millis / few.millis;
      const double memory = many.megabytes / few.megabytes;
      const bool is_within = time <= kMostRatio && memory <= kMostRatio;
      fmt::print("{:11}{:12}{:8.1f}{:8.1f}{:7.1f}{:8.1f}{:8.1f}{:7.1f}{}\n", form.name, stage_name,
                 few.millis, many.millis, time, few.megabytes, many.megabytes, memory,
                 is_within ? "" : "  too high");
      is_linear = is_linear && is_within;
    }
  }
  return is_linear;
}

Tensor Scores(const Tensor& x) { return nn::softmax(matmul(x, x, {.transpose_b = true}) + 1.0F); }

// Each of [1,1] to [100,100] once in 10,000 turns, with large and small ones mixed.
Tensor OfShapeNumber(int turn) {
  const int number = turn * 7919 % 10'000;
  return ones({1 + number / 100, 1 + number % 100});
}

// By a fifth of the turns every cache is full.
bool ReportGrowth(std::string_view name, int turns, const std::function<void(int)>& turn) {
  struct Held {
    double live = LiveMegabytes();
    double peak = PeakMegabytes();
  };
  const auto [early, late] = InChild<std::array<Held, 2>>([&] {
    for (int i = 0; i < turns / 5; ++i) turn(i);
    const Held at_fifth;
    for (int i = turns / 5; i < turns; ++i) turn(i);
    return std::array{at_fifth, Held()};
  });
  const bool is_flat = late.live - early.live <= kMostGrowthMegabytes;
  fmt::print("{:37}{:8.2f}{:8.2f}{:8.1f}{:8.1f}{}\n", name, early.live, late.live, early.peak,
             late.peak, is_flat ? "" : "  grows");
  return is_flat;
}

bool ReportRepetition() {
  fmt::print("\nAfter a fifth of the calls, then after all (live memory may grow by {} MB)\n",
             kMostGrowthMegabytes);
  fmt::print("{:37}{:>16}{:>16}\n", "", "live MB", "peak MB");
  const auto retraced = function(Scores);
  const auto open = function(Scores, {.args = {"x"}, .input_signature = {TensorSpec({-1, -1})}});
  const Tensor x = ones({4, 4});
  const std::string bytes = open.get_concrete_function(x).graph().as_graph_def().serialize();
  const ConcreteFunction loaded = load_from_buffer(bytes).prune({"x"}, {"Identity"});
  const bool are_flat[] = {ReportGrowth("a million calls", 1'000'000, [&](int) { retraced(x); }),
                           ReportGrowth("10,000 shapes, with open dimensions", 10'000,
                                        [&](int turn) { open(OfShapeNumber(turn)); }),
                           ReportGrowth("10,000 shapes, of a loaded model", 10'000,
                                        [&](int turn) { loaded(OfShapeNumber(turn)); }),
                           ReportGrowth("10,000 shapes, with a trace for each", 10'000,
                                        [&](int turn) { retraced(OfShapeNumber(turn)); })};
  return std::ranges::count(are_flat, false) == 0;
}

}  // namespace

bool ReportScaling() {
  config::set_num_threads(1);  // a worker that waits would count as CPU time
  const bool is_linear = ReportSizes();
  return ReportRepetition() && is_linear;
}

}  // namespace tracefn::benchmarks
