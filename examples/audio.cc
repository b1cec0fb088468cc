// A stateful model in an audio callback: a low-pass filter and a compressor, which carry their
// state from block to block. The callback does not allocate, wait or enter the kernel.
#include <tracefn/tracefn.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <thread>
#include <vector>

namespace tf = tracefn;

namespace {

constexpr int kRate = 48000;
constexpr int kBlock = 128;
constexpr int kTaps = 31;

struct Effect : tf::Module {
  tf::Variable history{tf::zeros({kTaps - 1})};  // the last samples of the previous block
  tf::Variable level{0.0F};
  TRACEFN_FIELDS(history, level);

  tf::Tensor operator()(const tf::Tensor& samples, const tf::Tensor& drive) const {
    const tf::Tensor window = tf::concat({history.read_value(), samples}, 0);
    history.assign(window[tf::Slice{1 - kTaps, tf::none}]);
    const tf::Tensor taps = tf::constant(1.0F / kTaps, {1, kTaps, 1, 1});
    const tf::Tensor filtered =
        tf::reshape(tf::nn::conv2d(tf::reshape(window, {1, 1, -1, 1}), taps, 1, "VALID"), {-1});

    const auto follow = [](const tf::Tensor& so_far, const tf::Tensor& sample) {
      return tf::maximum(0.999F * so_far, tf::abs(sample));
    };
    const tf::Tensor levels = tf::scan(follow, filtered, level.read_value());
    level.assign(levels[-1]);
    return filtered / (1 + drive * levels);
  }
};

class Processor {
 public:
  // All that is slow happens here, before the audio starts.
  explicit Processor(int block) : input_(block), output_(block), runner_(Trace(block)) {
    runner_.bind_input("samples", tf::borrow(input_, {block}));
    // A knob is an input: a variable that the model only reads would be compiled in.
    runner_.bind_input("drive", tf::borrow(drive_, {}));
    runner_.bind_output(std::span(output_));
    runner_.prepare();
  }

  // What the audio thread calls. On a failure it plays silence.
  bool Process(std::span<const float> in, std::span<float> out, float drive) noexcept {
    std::ranges::copy(in, input_.begin());
    drive_[0] = drive;
    const bool ok = runner_.run().ok();
    if (!ok) std::ranges::fill(output_, 0.0F);
    std::ranges::copy(output_, out.begin());
    return ok;
  }

 private:
  static tf::ConcreteFunction Trace(int block) {
    const auto effect = tf::function(
        [model = Effect()](const tf::Tensor& samples, const tf::Tensor& drive) {
          return model(samples, drive);
        },
        {.args = {"samples", "drive"},
         .input_signature = {tf::TensorSpec({block}), tf::TensorSpec(tf::TensorShape())},
         .threads = 1});
    return effect.get_concrete_function();
  }

  std::vector<float> input_;
  std::vector<float> output_;
  std::vector<float> drive_ = {0};
  tf::Runner runner_;
};

// A second of a low tone that swells, under a high one.
std::vector<float> Signal() {
  std::vector<float> signal(kRate);
  for (int i = 0; i < kRate; ++i) {
    const double time = static_cast<double>(i) / kRate;
    const double turn = 2 * std::numbers::pi * time;
    signal[i] = static_cast<float>(time * std::sin(220 * turn) + 0.2 * std::sin(9000 * turn));
  }
  return signal;
}

}  // namespace

int main() try {
  constexpr float kDrive = 2;
  const std::vector<float> signal = Signal();
  std::vector<float> played(signal.size());
  Processor processor(kBlock);
  int failures = 0;
  std::thread([&] {  // in place of the sound card's thread
    for (size_t at = 0; at < signal.size(); at += kBlock) {
      const bool ok = processor.Process(std::span(signal).subspan(at, kBlock),
                                        std::span(played).subspan(at, kBlock), kDrive);
      failures += ok ? 0 : 1;
    }
  })
      .join();
  fmt::print("{} blocks of {} samples, {} failed\n", kRate / kBlock, kBlock, failures);

  std::vector<float> at_once(signal.size());
  const bool ok = Processor(kRate).Process(signal, at_once, kDrive);
  const auto is_close = [](float a, float b) { return std::abs(a - b) < 1e-5F; };
  const bool same = ok && std::ranges::equal(played, at_once, is_close);
  fmt::print("{}\n", same ? "the blocks join without a seam" : "the blocks differ from the whole");
  return same && failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
