#include "tracefn/tools/benchmark/networks.h"

#include <cmath>
#include <utility>

namespace tracefn::benchmarks {
namespace {

using Layer = std::function<Tensor(const Tensor&)>;
using Inputs = std::vector<Tensor>;

// Eager calls with one seed draw from one stream, so no two results are the same.
Tensor Normal(const TensorShape& shape, double stddev = 1) {
  return random::normal(shape, {.stddev = stddev, .seed = 1});
}

Tensor Uniform(int size, double low, double high) {
  return random::uniform({size}, {.minval = low, .maxval = high, .seed = 1});
}

Tensor Ids(int count, int limit) {
  return random::uniform({count}, {.maxval = limit, .dtype = int32, .seed = 1});
}

Layer InTurn(std::vector<Layer> layers) {
  return [layers = std::move(layers)](Tensor x) {
    for (const Layer& layer : layers) x = layer(x);
    return x;
  };
}

Network Of(Layer layer, const TensorShape& input) {
  return {[layer = std::move(layer)](const Inputs& x) { return layer(x[0]); }, {Normal(input)}};
}

Tensor Relu(const Tensor& x) { return nn::relu(x); }
Tensor Relu6(const Tensor& x) { return nn::relu6(x); }
Tensor Softmax(const Tensor& x) { return nn::softmax(x); }

Layer Dense(int in, int out) {
  return [kernel = Normal({in, out}, std::sqrt(1.0 / in)), bias = Normal({out}, 0.1)](
             const Tensor& x) { return nn::bias_add(matmul(x, kernel), bias); };
}

Layer Perceptron(const std::vector<int>& widths) {
  std::vector<Layer> layers;
  for (size_t i = 1; i < widths.size(); ++i) {
    if (i > 1) layers.emplace_back(Relu);
    layers.push_back(Dense(widths[i - 1], widths[i]));
  }
  return InTurn(std::move(layers));
}

Network Tiny() {
  return {[](const Inputs& x) { return matmul(x[0], x[1]) + x[2]; },
          {Normal({1, 2}), Normal({2, 1}), Normal({1})}};
}

Network Chain() {
  const Layer activations[] = {[](const Tensor& x) { return tanh(x); }, Relu,
                               [](const Tensor& x) { return sigmoid(x); },
                               [](const Tensor& x) { return abs(x); }};
  std::vector<Layer> layers(20);
  for (size_t i = 0; i < layers.size(); ++i) {
    layers[i] = [activation = activations[i % 4], a = Normal({64}), b = Normal({64}),
                 c = Normal({64}, 0.15)](const Tensor& x) { return x + activation(x * a + b) * c; };
  }
  return Of(InTurn(std::move(layers)), {64});
}

template <int kBatch>
Network Mlp() {
  return Of(InTurn({Perceptron({784, 512, 256, 10}), Softmax}), {kBatch, 784});
}

Network Recommender() {
  constexpr int kRows = 20'000;
  std::vector<Tensor> tables;
  Inputs inputs = {Normal({32, 13})};
  while (tables.size() < 8) {
    tables.push_back(Normal({kRows, 32}));
    inputs.push_back(Ids(32, kRows));
  }
  return {[tables, logit = Perceptron({13 + 8 * 32, 256, 128, 1})](Inputs x) {
            for (size_t i = 1; i < x.size(); ++i) x[i] = gather(tables[i - 1], x[i]);
            return sigmoid(logit(concat(x, 1)));
          },
          inputs};
}

Network Elementwise() {
  return {[](const Inputs& inputs) {
            const Tensor& x = inputs[0];
            const Tensor& y = inputs[1];
            return nn::relu(tanh(x * y + 0.5) * sigmoid(y) - x * 0.25) * y + x;
          },
          {Normal({1 << 20}), Normal({1 << 20})}};
}

Network LargeProduct() {
  return Of([right = Normal({1024, 1024}, 1.0 / 32)](const Tensor& x) { return matmul(x, right); },
            {1024, 1024});
}

constexpr int kTokens = 128;
constexpr int kHidden = 256;
constexpr int kHeads = 4;

Layer LayerNorm() {
  return [gamma = Uniform(kHidden, 0.7, 1.3), beta = Normal({kHidden}, 0.1)](const Tensor& x) {
    const auto [mean, variance] = nn::moments(x, {1}, {.keepdims = true});
    return (x - mean) * math::rsqrt(variance + 1e-12) * gamma + beta;
  };
}

struct EncoderBlock {
  Tensor operator()(Tensor x, const Tensor& mask_bias) const {
    const auto heads = [&](const Layer& layer) {
      return transpose(reshape(layer(x), {1, kTokens, kHeads, kHidden / kHeads}), {0, 2, 1, 3});
    };
    const Tensor scores = matmul(heads(query), heads(key), {.transpose_b = true});
    const Tensor weights = nn::softmax(scores * std::sqrt(1.0 * kHeads / kHidden) + mask_bias);
    const Tensor context = transpose(matmul(weights, heads(value)), {0, 2, 1, 3});
    x = first_norm(x + out(reshape(context, {kTokens, kHidden})));
    return second_norm(x + down(nn::gelu(up(x))));
  }

  Layer query = Dense(kHidden, kHidden);
  Layer key = Dense(kHidden, kHidden);
  Layer value = Dense(kHidden, kHidden);
  Layer out = Dense(kHidden, kHidden);
  Layer up = Dense(kHidden, 4 * kHidden);
  Layer down = Dense(4 * kHidden, kHidden);
  Layer first_norm = LayerNorm();
  Layer second_norm = LayerNorm();
};

Network Encoder() {
  constexpr int kWords = 8192;
  return {[words = Normal({kWords, kHidden}), positions = Normal({kTokens, kHidden}),
           norm = LayerNorm(), blocks = std::vector<EncoderBlock>(4)](const Inputs& inputs) {
            const Tensor mask_bias =
                (1 - cast(reshape(inputs[1], {1, 1, 1, kTokens}), float32)) * -1e4;
            Tensor x = norm(gather(words, inputs[0]) + positions);
            for (const EncoderBlock& block : blocks) x = block(x, mask_bias);
            return x;
          },
          {Ids(kTokens, kWords), cast(range(kTokens) < kTokens - 8, int32)}};
}

// A C++ loop is traced turn by turn, so this graph is the unrolled form of a recurrent layer.
Network Lstm() {
  static constexpr int kUnits = 128;
  return Of(
      [input = Dense(64, 4 * kUnits),
       recurrent = Normal({kUnits, 4 * kUnits}, 0.09)](const Tensor& x) {
        Tensor cell = zeros({1, kUnits});
        Tensor hidden = cell;
        std::vector<Tensor> sequence = split(input(x), x.shape()[0]);
        for (Tensor& step : sequence) {
          const std::vector<Tensor> gates = split(matmul(hidden, recurrent) + step, 4, {.axis = 1});
          cell = sigmoid(gates[1]) * cell + sigmoid(gates[0]) * tanh(gates[2]);
          step = hidden = sigmoid(gates[3]) * tanh(cell);
        }
        return concat(sequence, 0);
      },
      {100, 64});
}

Layer BatchNorm(int channels) {
  return [mean = Normal({channels}, 0.1), variance = Uniform(channels, 0.5, 1.5),
          offset = Uniform(channels, 0, 1), scale = Uniform(channels, 0.5, 1)](const Tensor& x) {
    return nn::batch_normalization(x, mean, variance, offset, scale, 1e-3);
  };
}

Layer Conv(int side, int in, int out, int stride = 1) {
  const Tensor filter = Normal({side, side, in, out}, std::sqrt(1.0 / (side * side * in)));
  return InTurn(
      {[=](const Tensor& x) { return nn::conv2d(x, filter, stride, "SAME"); }, BatchNorm(out)});
}

Layer Depthwise(int channels, int stride) {
  const Tensor filter = Normal({3, 3, channels, 1}, 1.0 / 3);
  return InTurn({[=](const Tensor& x) {
                   return nn::depthwise_conv2d(x, filter, {1, stride, stride, 1}, "SAME");
                 },
                 BatchNorm(channels)});
}

Network Classifier(std::vector<Layer> layers, int channels) {
  layers.emplace_back([](const Tensor& x) { return reduce_mean(x, {.axis = {1, 2}}); });
  layers.push_back(Dense(channels, 1000));
  layers.emplace_back(Softmax);
  return Of(InTurn(std::move(layers)), {1, 224, 224, 3});
}

struct Stage {
  int channels;
  int blocks;
  int stride;  // of the first block
};

Network MobileNetV2() {
  std::vector<Layer> layers = {Conv(3, 3, 32, 2), Relu6, Depthwise(32, 1), Relu6, Conv(1, 32, 16)};
  int in = 16;
  for (const Stage stage :
       {Stage{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}) {
    for (int block = 0; block < stage.blocks; ++block, in = stage.channels) {
      const Layer path =
          InTurn({Conv(1, in, 6 * in), Relu6, Depthwise(6 * in, block == 0 ? stage.stride : 1),
                  Relu6, Conv(1, 6 * in, stage.channels)});
      layers.push_back(block == 0 ? path : [path](const Tensor& x) { return x + path(x); });
    }
  }
  layers.insert(layers.end(), {Conv(1, in, 1280), Relu6});
  return Classifier(std::move(layers), 1280);
}

Network ResNet50() {
  std::vector<Layer> layers = {Conv(7, 3, 64, 2), Relu,
                               [](const Tensor& x) { return nn::max_pool2d(x, 3, 2, "SAME"); }};
  int in = 64;
  for (const Stage stage : {Stage{64, 3, 1}, {128, 4, 2}, {256, 6, 2}, {512, 3, 2}}) {
    const int width = stage.channels;
    for (int block = 0; block < stage.blocks; ++block, in = 4 * width) {
      const Layer shortcut = block == 0 ? Conv(1, in, 4 * width, stage.stride) : InTurn({});
      const Layer path = InTurn({Conv(1, in, width, block == 0 ? stage.stride : 1), Relu,
                                 Conv(3, width, width), Relu, Conv(1, width, 4 * width)});
      layers.emplace_back([=](const Tensor& x) { return nn::relu(shortcut(x) + path(x)); });
    }
  }
  return Classifier(std::move(layers), in);
}

Network Branches() {
  std::vector<Layer> towers(8);
  for (Layer& tower : towers) tower = Perceptron(std::vector<int>(7, 128));
  return Of(
      [towers](const Tensor& x) {
        std::vector<Tensor> tops(towers.size());
        for (size_t i = 0; i < towers.size(); ++i) tops[i] = towers[i](x);
        return concat(tops, 1);
      },
      {32, 128});
}

}  // namespace

std::span<const NetworkMaker> AllNetworks() {
  static constexpr NetworkMaker kNetworks[] = {{"tiny", Tiny},
                                               {"chain", Chain},
                                               {"mlp_b1", Mlp<1>},
                                               {"mlp_b64", Mlp<64>},
                                               {"recsys_b32", Recommender},
                                               {"elementwise_1m", Elementwise},
                                               {"matmul_1024", LargeProduct},
                                               {"encoder", Encoder},
                                               {"lstm_unrolled", Lstm},
                                               {"mobilenet_v2", MobileNetV2},
                                               {"resnet50", ResNet50},
                                               {"branches", Branches}};
  return kNetworks;
}

}  // namespace tracefn::benchmarks
