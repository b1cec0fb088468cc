"""Times the steps of training.cc in TensorFlow's tf.function, with and without jit_compile.

Usage: python training.py THREADS
"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable

import tensorflow as tf

PROBLEMS = {"small": (96, [2, 32, 32, 3]), "medium": (64, [784, 512, 256, 10])}
RATE = 1e-6

Apply = Callable[[list[tf.Tensor]], object]
Step = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def keras_adam(variables: list[tf.Variable]) -> Apply:
    adam = tf.keras.optimizers.Adam(RATE)
    adam.build(variables)
    return lambda gradients: adam.apply_gradients(zip(gradients, variables, strict=True))


def fused_adam(variables: list[tf.Variable]) -> Apply:
    """The same formulas, with one ResourceApplyAdam for each variable."""
    adam = tf.compat.v1.train.AdamOptimizer(RATE, epsilon=1e-7)
    return lambda gradients: adam.apply_gradients(zip(gradients, variables, strict=True))


def make_step(widths: list[int], make_adam: Callable[[list[tf.Variable]], Apply]) -> Step:
    variables = []
    for seed, (fan_in, out) in enumerate(itertools.pairwise(widths), 1):
        weights = tf.random.stateless_normal([fan_in, out], [seed, 0]) * (2 / fan_in) ** 0.5
        variables += [tf.Variable(weights), tf.Variable(tf.zeros([out]))]
    apply = make_adam(variables)

    def step(x: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            for i in range(0, len(variables), 2):
                x = tf.matmul(tf.nn.relu(x) if i > 0 else x, variables[i]) + variables[i + 1]
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, x))
        apply(tape.gradient(loss, variables))
        return loss

    return step


def microseconds(step: Step, batch: tuple[tf.Tensor, tf.Tensor]) -> float:
    """The median of five rounds of a fifth of a second."""
    rounds = []
    for _ in range(5):
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < 0.2:
            step(*batch)
            steps += 1
        rounds.append(1e6 * (time.perf_counter() - start) / steps)
    return statistics.median(rounds)


def main(threads: int) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    for (name, (size, widths)), make_adam, jit in itertools.product(
        PROBLEMS.items(), [keras_adam, fused_adam], [False, True]
    ):
        x = tf.random.stateless_normal([size, widths[0]], [0, 0])
        batch = x, tf.range(size, dtype=tf.int64) % widths[-1]
        step = tf.function(make_step(widths, make_adam), jit_compile=jit)
        step = step.get_concrete_function(*batch)
        loss = [step(*batch) for _ in range(10)][-1]
        print(
            f"{name}/threads:{threads} {make_adam.__name__} jit_compile={jit}: "
            f"{microseconds(step, batch):.1f} us, loss_10={loss:.6g}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
