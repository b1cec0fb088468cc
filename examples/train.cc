// Trains a small network to tell three spirals apart, in one traced step. Then it saves the
// network, loads it again, and predicts.
//
// Usage: tracefn_train [FOLDER]
#include <tracefn/tracefn.h>

#include <cmath>
#include <cstdio>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

namespace tf = tracefn;

namespace {

constexpr int kClasses = 3;
constexpr int kBatch = 96;
constexpr int kSteps = 2000;

struct Dense : tf::Module {
  tf::Variable w, b;
  TRACEFN_FIELDS(w, b);

  Dense(int in, int out, int seed) : Module("dense") {
    const auto scope = name_scope();
    const tf::Tensor initial =
        tf::random::stateless_normal({in, out}, {seed, 0}, {.stddev = std::sqrt(2.0 / in)});
    w = tf::Variable(initial, {.name = "w"});
    b = tf::Variable(tf::zeros({out}), {.name = "b"});
  }
  tf::Tensor operator()(const tf::Tensor& x) const { return tf::matmul(x, w) + b; }
};

struct Classifier : tf::Module {
  Dense first{2, 32, 1}, second{32, 32, 2}, last{32, kClasses, 3};
  TRACEFN_FIELDS(first, second, last);

  // The logits.
  tf::Tensor operator()(const tf::Tensor& points) const {
    return last(tf::nn::relu(second(tf::nn::relu(first(points)))));
  }
};

// Points, and the spiral that each lies on. Each seed gives others.
std::pair<tf::Tensor, tf::Tensor> Spirals(int count, int seed) {
  const tf::Tensor labels = tf::range(count) % kClasses;
  const tf::Tensor radius = tf::random::stateless_uniform({count}, {seed, 1}, {.minval = 0.1});
  const tf::Tensor angle = 5 * radius +
                           tf::cast(labels, tf::float32) * (2 * std::numbers::pi / kClasses) +
                           tf::random::stateless_normal({count}, {seed, 2}, {.stddev = 0.2});
  return {tf::stack({radius * tf::cos(angle), radius * tf::sin(angle)}, {.axis = 1}), labels};
}

void Train(const Classifier& network) {
  const tf::optimizers::Adam adam({.learning_rate = 0.01});
  const auto step = tf::function([&](const tf::Tensor& points, const tf::Tensor& labels) {
    tf::GradientTape tape;
    tf::Tensor loss =
        tf::reduce_mean(tf::nn::sparse_softmax_cross_entropy_with_logits(labels, network(points)));
    const std::vector<tf::Variable> variables = network.trainable_variables();
    adam.apply_gradients(tape.gradient(loss, variables), variables);
    return loss;
  });
  for (int i = 1; i <= kSteps; ++i) {
    if (i == kSteps / 2) adam.learning_rate.assign(0.002);
    const auto [points, labels] = Spirals(kBatch, i);
    const float loss = step(points, labels).item<float>();
    if (i % 100 != 0) continue;
    fmt::print("\rstep {:4}/{}  [{:20}]  loss {:.4f}", i, kSteps, std::string(20 * i / kSteps, '='),
               loss);
    std::fflush(stdout);
  }
  fmt::print("\n{} steps took {} trace\n", kSteps, step.trace_count());
}

void Save(const Classifier& network, const std::string& folder) {
  const auto serve =
      tf::function([&](const tf::Tensor& points) { return tf::nn::softmax(network(points)); },
                   {.args = {"points"}, .input_signature = {tf::TensorSpec({tf::none, 2})}});
  tf::saved_model::save(network, folder, serve);
  fmt::print("saved to {}\n", folder);
}

void Predict(const std::string& folder) {
  const tf::ConcreteFunction serve = tf::load(folder).signature();
  const auto [points, labels] = Spirals(900, 0);
  const tf::Tensor predicted = tf::argmax(serve(points)[0], {.axis = 1, .output_type = tf::int32});
  const float right = tf::reduce_mean(tf::cast(predicted == labels, tf::float32)).item<float>();
  fmt::print("the loaded model gets {:.1f}% of new points right\n", 100 * right);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? argv[1] : "spirals";
  const Classifier network;
  Train(network);
  Save(network, folder);
  Predict(folder);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
