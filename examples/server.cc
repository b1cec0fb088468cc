// The loop of a server: threads take requests and call one function, in which the preprocessing
// is traced together with a loaded model. The model tells which colour of an image is brightest.
//
// Usage: tracefn_server [FOLDER]
#include <tracefn/tracefn.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

namespace tf = tracefn;

namespace {

constexpr int kThreads = 4;
constexpr int kRequests = 400;
constexpr int kSide = 16;  // of the images that the model takes

// In place of a model that was exported from Python.
void Export(const std::string& folder) {
  const tf::Variable weights(8 * tf::eye(3), {.name = "weights"});
  const auto model = tf::function(
      [&](const tf::Tensor& images) {
        return tf::nn::softmax(tf::matmul(tf::reduce_mean(images, {.axis = {1, 2}}), weights));
      },
      {.args = {"images"}, .input_signature = {tf::TensorSpec({tf::none, kSide, kSide, 3})}});
  tf::saved_model::save(folder, model);
}

struct Request {
  int height;
  int width;
  int channels;
  std::vector<uint8_t> pixels = {};
};

// In place of the network. Images come in several sizes, and every hundredth is grey by mistake.
Request Receive(int number) {
  Request request = {20 + 4 * (number % 5), 32, number % 100 == 99 ? 1 : 3};
  for (int i = 0; i < request.height * request.width * request.channels; ++i) {
    request.pixels.push_back(i % 3 == number % 3 ? 200 : i % 100);
  }
  return request;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? argv[1] : "brightest";
  Export(folder);
  const tf::ConcreteFunction model = tf::load(folder).signature();

  // The signature leaves the size open, so one trace serves all. The requests are what runs in
  // parallel, so each call keeps to its own thread.
  const auto classify = tf::function(
      [&](const tf::Tensor& pixels) {
        const tf::Tensor image = tf::image::resize(tf::expand_dims(pixels, 0), {kSide, kSide});
        return tf::argmax(model(image / 255)[0][0], {.output_type = tf::int32});
      },
      {.input_signature = {tf::TensorSpec({tf::none, tf::none, 3}, tf::uint8)}, .threads = 1});

  std::atomic<int> next = 0, right = 0, wrong = 0, refused = 0;
  const auto serve = [&] {
    for (int number = next++; number < kRequests; number = next++) {
      const Request request = Receive(number);
      try {
        const tf::Tensor pixels =
            tf::borrow(request.pixels, {request.height, request.width, request.channels});
        ++(classify(pixels).item<int>() == number % 3 ? right : wrong);
      } catch (const tf::Error&) {  // a bad request harms no other
        ++refused;
      }
    }
  };
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) thread = std::thread(serve);
  for (std::thread& thread : threads) thread.join();

  fmt::print("{} requests on {} threads: {} right, {} wrong, {} refused, with {} trace\n",
             kRequests, kThreads, right.load(), wrong.load(), refused.load(),
             classify.trace_count());
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
