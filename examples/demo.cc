// A tour: trace a network, look at its graph, hit the cache, prune a failing op, and race eager
// against traced.
#include <tracefn/tracefn.h>

#include <chrono>
#include <sstream>
#include <string>
#include <string_view>

namespace tf = tracefn;

namespace {

void Heading(std::string_view title) { fmt::print("\n== {}\n\n", title); }

// The text form has a line for each field. This keeps a node's name, op and inputs.
void PrintNodes(const tf::GraphDef& graph) {
  std::istringstream text(fmt::format("{}", graph));
  for (std::string line; std::getline(text, line);) {
    if (line == "node {") fmt::print("node {{");
    if (line.starts_with("  name:") || line.starts_with("  op:") || line.starts_with("  input:")) {
      fmt::print("{}", line.substr(1));
    }
    if (line == "}") fmt::print(" }}\n");
    if (line == "versions {") break;
  }
}

double MicrosecondsPerCall(const auto& call) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  double calls = 0;
  while (Clock::now() - start < std::chrono::milliseconds(200)) {
    for (int i = 0; i < 100; ++i, ++calls) call();
  }
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls;
}

void ShowPruning() {
  Heading("Only what the result needs runs");
  const auto careless = [](const tf::Tensor& x) {
    tf::gather(x, {3});  // out of range, and unused
    return x;
  };
  const tf::Tensor x = tf::constant({0.0f});
  try {
    careless(x);
  } catch (const tf::InvalidArgumentError& error) {
    fmt::print("eager:  InvalidArgumentError: {}\n", error.what());
  }
  fmt::print("traced: {}\n", tf::function(careless)(x));
}

}  // namespace

int main() {
  const tf::Tensor w1 = tf::random::normal({32, 64}, {.stddev = 0.2, .seed = 1});
  const tf::Tensor b1 = tf::random::normal({64}, {.stddev = 0.1, .seed = 2});
  const tf::Tensor w2 = tf::random::normal({64, 4}, {.stddev = 0.2, .seed = 3});
  const auto network = [&](const tf::Tensor& x) {
    return tf::nn::softmax(tf::matmul(tf::nn::relu(tf::matmul(x, w1) + b1), w2));
  };
  const auto traced = tf::function(network, {.name = "network", .args = {"x"}});
  const tf::Tensor x = tf::random::normal({1, 32}, {.seed = 4});

  Heading("A lambda becomes a GraphDef (attributes left out)");
  PrintNodes(traced.get_concrete_function(x).graph().as_graph_def());

  Heading("One trace for each dtype and shape");
  traced(x);
  traced(x * 2);
  fmt::print("after two calls with shape (1, 32): {} trace\n", traced.trace_count());
  traced(tf::zeros({8, 32}));
  fmt::print("after a call with shape (8, 32):    {} traces\n", traced.trace_count());
  for (const tf::RetraceReason& reason : traced.retrace_reasons()) fmt::print("{}\n", reason);

  ShowPruning();

  Heading("Eager against traced");
  fmt::print("eager:  {}\ntraced: {}\n", network(x), traced(x));
  fmt::print("largest difference: {}\n\n",
             tf::reduce_max(tf::abs(network(x) - traced(x))).item<float>());
  const double eager_time = MicrosecondsPerCall([&] { network(x); });
  const double traced_time = MicrosecondsPerCall([&] { traced(x); });
  fmt::print("eager:  {:.2f} us a call\ntraced: {:.2f} us a call, {:.1f} times as fast\n",
             eager_time, traced_time, eager_time / traced_time);
}
