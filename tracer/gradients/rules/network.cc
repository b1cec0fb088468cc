// The rules of convolution, pooling and normalization.
#include <algorithm>
#include <limits>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/conv/conv_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/pool/pool_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/tracer/gradients/rules/table.h"

namespace tracefn::internal::rules {
namespace {

using S = const Step&;

// A convolution ties an input, a filter and an output together, and each of its three ops gives one
// of them from the other two. So the gradients of each op are the other ops.
struct Convolution {
  const OpDef& output;
  const OpDef& input;
  const OpDef& filter;
};

Convolution ConvolutionOf(S s) {
  if (s.op().name.starts_with("Conv2D"))
    return {kConv2D, kConv2DBackpropInput, kConv2DBackpropFilter};
  if (s.op().name.starts_with("Conv3D"))
    return {kConv3D, kConv3DBackpropInputV2, kConv3DBackpropFilterV2};
  return {kDepthwiseConv2dNative, kDepthwiseConv2dNativeBackpropInput,
          kDepthwiseConv2dNativeBackpropFilter};
}

Term Convolve(S s, int input) {
  const Convolution ops = ConvolutionOf(s);
  return input == 0 ? s.Alike(ops.input, {DimsOf(s.x), s.in(1), s.g})
                    : s.Alike(ops.filter, {s.x, DimsOf(s.in(1)), s.g});
}

Term ConvolveToInput(S s, int input) {
  const Convolution ops = ConvolutionOf(s);
  return input == 1 ? s.Alike(ops.filter, {s.g, DimsOf(s.in(1)), s.in(2)})
                    : s.Alike(ops.output, {s.g, s.in(1)});
}

Term ConvolveToFilter(S s, int input) {
  const Convolution ops = ConvolutionOf(s);
  return input == 0 ? s.Alike(ops.input, {DimsOf(s.x), s.g, s.in(2)})
                    : s.Alike(ops.output, {s.x, s.g});
}

// Applies one of the ops that take the pooled input, the output and a gradient.
Term AtMaxima(S s, const OpDef& op, const Term& output) {
  if (!op.name.ends_with("V2")) return s.Alike(op, {s.x, output, s.g});
  return s.Alike(op, {s.x, output, s.g, s.in(s.inputs() - 2), s.in(s.inputs() - 1)});
}

template <const OpDef& kGradient>
Term MaxPool(S s) {
  return AtMaxima(s, kGradient, s.y);
}

// The two orders are each other's transposes. Both are flat in the values that were pooled.
Term AtTheSameMaxima(S s, int input, const OpDef& transposed) {
  if (input < 2) return ZerosLike(s.in(input));
  if (!s.Says("padding", "EXPLICIT")) return AtMaxima(s, transposed, s.in(1));
  // The second order has no explicit padding.
  const Term paddings = Reshape(s.List("explicit_paddings"), Ints{4, 2});
  const Term lowest = Scalar(-std::numeric_limits<double>::infinity(), s.x.dtype());
  return s.Alike(transposed,
                 {Op(kPadV2, {s.x, paddings, lowest}), s.in(1), Op(kPad, {s.g, paddings})},
                 {{"padding", std::string_view("VALID")}});
}

template <const OpDef& kTransposed>
Term MaxPoolGradient(S s, int input) {
  return AtTheSameMaxima(s, input, kTransposed);
}

// Works on float32 with the channels where they are. The statistics of a batch are measured again,
// since what the op reserves for its gradient differs among TensorFlow's devices.
void BatchNorm(Step& s) {
  enum Input { kX, kScale, kOffset, kOldMean, kOldVariance };
  const std::string& format = s.Text("data_format");
  Ints axes;
  Ints by_channel;
  for (const char letter : format) {
    if (letter != 'C') axes.push_back(std::ssize(by_channel));
    by_channel.push_back(letter == 'C' ? -1 : 1);
  }
  const auto spread = [&](const Term& v) {
    return format.back() == 'C' ? v : Reshape(v, by_channel);
  };
  const bool is_training = s.Flag("is_training");
  const Term x = Cast(s.x, float32);
  const Term g = s.g ? Cast(s.g, float32) : ZerosLike(x);
  const Term centered = x - spread(is_training ? Op(kMean, {x, axes}) : s.in(kOldMean));
  const Term variance = is_training ? Op(kMean, {Square(centered), axes}) : s.in(kOldVariance);
  const Term inverse = Op(kRsqrt, variance + s.Float("epsilon"));
  const Term factor = s.in(kScale)*inverse;

  const Term of_offset = Sum(g, axes);
  const Term of_scale = Sum(g * centered, axes) * inverse;
  s.Set(kOffset, of_offset);
  s.Set(kScale, of_scale);
  if (!s.Wants(kX) && !s.Wants(kOldMean) && !s.Wants(kOldVariance)) return;

  // Outputs 1 and 2 are the running statistics, and 3 and 4 those that were used.
  Term of_statistics[] = {-of_offset * factor, of_scale * factor * inverse * -0.5};
  const double weight = is_training ? s.Float("exponential_avg_factor") : 1;
  const Term count = Cast(CountOf(x) / Maximum(CountOf(s.in(kScale)), 1), float32);
  for (const int i : {0, 1}) {
    if (const Term used = s.grad(3 + i)) of_statistics[i] = of_statistics[i] + used;
    Term running = s.grad(1 + i);
    if (!running) continue;
    if (weight != 1) s.Set(kOldMean + i, running * (1 - weight));
    if (is_training && i == 1) running = running * count / Maximum(count - 1, 1);
    of_statistics[i] = of_statistics[i] + running * weight;
  }
  Term of_x = g * spread(factor);
  if (is_training) {
    of_x =
        of_x + spread(of_statistics[0] / count) + centered * spread(of_statistics[1] * 2 / count);
  } else {
    s.Set(kOldMean, of_statistics[0]);
    s.Set(kOldVariance, of_statistics[1]);
  }
  s.Set(kX, Cast(of_x, s.x.dtype()));
}

// The sums over each channel's neighbours, as pooling with the pixels for channels.
Term SumNearChannels(const Term& x, int64_t radius) {
  const Term moved = Op(kTranspose, {x, Ints{0, 1, 3, 2}});
  const Term padded =
      Op(kPad, {moved, Reshape(Ints{0, 0, 0, 0, radius, radius, 0, 0}, Ints{4, 2})});
  const Ints window = {1, 1, 2 * radius + 1, 1};
  const Ints ones = {1, 1, 1, 1};
  const Term means =
      Op(kAvgPool, {padded},
         {{"ksize", &window}, {"strides", &ones}, {"padding", std::string_view("VALID")}});
  return Op(kTranspose, {means, Ints{0, 1, 3, 2}}) * static_cast<double>(window[2]);
}

Term LocalResponse(S s) {
  const int64_t channels = s.y.shape()[3];
  const int64_t radius =
      std::min(s.Int("depth_radius"), IsKnown(channels) ? channels : INT32_MAX / 2);
  const double alpha = s.Float("alpha");
  const double beta = s.Float("beta");
  const Term x = Cast(s.x, float32);
  const Term norm = s.Float("bias") + alpha * SumNearChannels(Square(x), radius);
  const Term direct = Cast(s.g, float32) * Op(kPow, {norm, -beta});
  return Cast(direct - 2 * alpha * beta * x * SumNearChannels(direct * x / norm, radius),
              s.x.dtype());
}

constexpr Entry kRules[] = {
    {"Conv2D", Convolve},
    {"Conv3D", Convolve},
    {"DepthwiseConv2dNative", Convolve},
    {"Conv2DBackpropInput", ConvolveToInput},
    {"Conv3DBackpropInputV2", ConvolveToInput},
    {"DepthwiseConv2dNativeBackpropInput", ConvolveToInput},
    {"Conv2DBackpropFilter", ConvolveToFilter},
    {"Conv3DBackpropFilterV2", ConvolveToFilter},
    {"DepthwiseConv2dNativeBackpropFilter", ConvolveToFilter},

    {"AvgPool", [](S s) { return s.Alike(kAvgPoolGrad, {DimsOf(s.x), s.g}); }},
    {"AvgPool3D", [](S s) { return s.Alike(kAvgPool3DGrad, {DimsOf(s.x), s.g}); }},
    {"AvgPoolGrad", [](S s, int) { return s.Alike(kAvgPool, {s.g}); }},
    {"AvgPool3DGrad", [](S s, int) { return s.Alike(kAvgPool3D, {s.g}); }},
    {"MaxPool", MaxPool<kMaxPoolGrad>},
    {"MaxPoolV2", MaxPool<kMaxPoolGradV2>},
    {"MaxPool3D", MaxPool<kMaxPool3DGrad>},
    {"MaxPoolGrad", MaxPoolGradient<kMaxPoolGradGrad>},
    {"MaxPoolGradV2", MaxPoolGradient<kMaxPoolGradGradV2>},
    {"MaxPool3DGrad", MaxPoolGradient<kMaxPool3DGradGrad>},
    {"MaxPoolGradGrad", MaxPoolGradient<kMaxPoolGrad>},
    {"MaxPoolGradGradV2", MaxPoolGradient<kMaxPoolGradV2>},
    {"MaxPool3DGradGrad", MaxPoolGradient<kMaxPool3DGrad>},

    {"FusedBatchNorm", BatchNorm},
    {"FusedBatchNormV2", BatchNorm},
    {"FusedBatchNormV3", BatchNorm},
    {"LRN", LocalResponse},
};

}  // namespace

Family NetworkRules() { return kRules; }

}  // namespace tracefn::internal::rules
