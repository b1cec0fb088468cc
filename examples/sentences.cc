// Scores sentences of any lengths with one trace: split, hash, embedding, mean, and a logistic
// unit.
#include <tracefn/tracefn.h>

#include <string>
#include <vector>

namespace tf = tracefn;

constexpr int kBuckets = 1024;
constexpr int kWidth = 16;

tf::RaggedTensor WordIds(const tf::Tensor& sentences) {
  const tf::RaggedTensor words = tf::strings::split(tf::strings::lower(sentences));
  return tf::strings::to_hash_bucket_fast(words, kBuckets);
}

struct Sentiment : tf::Module {
  tf::Variable embeddings{tf::zeros({kBuckets, kWidth})};
  tf::Variable weights{tf::ones({kWidth, 1})};
  TRACEFN_FIELDS(embeddings, weights);

  tf::Tensor operator()(const tf::Tensor& sentences) const {
    const tf::RaggedTensor vectors = tf::nn::embedding_lookup(embeddings, WordIds(sentences));
    const tf::Tensor means = tf::reduce_mean(vectors, {.axis = 1});
    return tf::sigmoid(tf::matmul(means, weights))[{tf::all, 0}];
  }
};

int main() {
  const tf::Tensor examples = tf::constant(
      {"A fine film", "dull", "Fine acting and a great story", "a dull and slow story"});
  const tf::Tensor liked = tf::constant({1.0f, 0.0f, 1.0f, 0.0f});
  fmt::print("{}\n{}\n", tf::strings::split(examples), WordIds(examples));

  // Gradients flow through the ragged values to the embeddings.
  const Sentiment model;
  const auto learn = tf::function([&] {
    tf::GradientTape tape;
    const tf::Tensor loss = tf::reduce_mean(tf::square(model(examples) - liked));
    model.embeddings.assign_sub(tape.gradient(loss, model.embeddings));
  });
  for (int step = 0; step < 200; ++step) learn();

  const auto score = tf::function([&](const tf::Tensor& sentences) { return model(sentences); },
                                  {.input_signature = {tf::TensorSpec({tf::none}, tf::string)}});
  const std::vector<std::vector<std::string>> batches = {
      {"great"}, {"A slow and dull film", "a great film with fine acting"}};
  for (const std::vector<std::string>& batch : batches) {
    const std::vector<float> scores = score(batch).to_vector<float>();
    for (size_t i = 0; i < batch.size(); ++i) fmt::print("{:.2f} {}\n", scores[i], batch[i]);
  }
  fmt::print("{} trace\n", score.trace_count());
}
