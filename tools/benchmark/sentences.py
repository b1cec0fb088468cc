"""Times in TensorFlow what ScoreSentences of tracefn_benchmark times: sentences.py [THREADS]."""

import statistics
import sys
import time

import tensorflow as tf

BUCKETS = 1 << 16
WIDTH = 16


def make_sentences(words: int) -> tf.Tensor:
    sentences: list[str] = []
    word = 0
    while word < words:
        end = min(words, word + 1 + len(sentences) * 7 % 39)
        sentences.append("".join(f"w{i * 7919 % 50021} " for i in range(word, end)))
        word = end
    return tf.constant(sentences)


def waves(rows: int, columns: int) -> tf.Tensor:
    return tf.reshape(tf.sin(tf.cast(tf.range(rows * columns), tf.float32)), [rows, columns])


def main() -> None:
    threads = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    table = waves(BUCKETS, WIDTH)
    weights = waves(WIDTH, 1)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def score(texts: tf.Tensor) -> tf.Tensor:
        ids = tf.strings.to_hash_bucket_fast(tf.strings.split(texts), BUCKETS)
        means = tf.reduce_mean(tf.gather(table, ids), axis=1)
        return tf.sigmoid(tf.matmul(means, weights))

    for words in (100_000, 300_000, 1_000_000):
        sentences = make_sentences(words)
        mean_score = float(tf.reduce_mean(score(sentences)))
        times = []
        for _ in range(15):
            start = time.perf_counter()
            score(sentences)
            times.append(time.perf_counter() - start)
        median = statistics.median(times) * 1e3
        print(f"words:{words}/threads:{threads} {median:8.2f} ms  mean_score={mean_score:.6f}")


if __name__ == "__main__":
    main()
