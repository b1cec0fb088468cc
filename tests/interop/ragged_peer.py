"""TensorFlow's side of ragged_test.cc: `ragged_peer.py JOB FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf


def read_rows(file: Path) -> tf.RaggedTensor:
    parts = np.load(file)
    return tf.RaggedTensor.from_row_splits(parts["flat_values"], parts["row_splits_0"])


def run_ours(folder: Path) -> None:
    """Calls our model, and writes each output as TensorFlow prints it."""
    loaded = tf.saved_model.load(folder / "ours")
    serve = loaded.signatures["serving_default"]
    for file in folder.glob("rows_*.npz"):
        rows = read_rows(file)
        entries = rows.to_sparse()
        outputs = serve(
            rows=rows.flat_values,
            rows_1=rows.row_splits,
            entries=entries.indices,
            entries_1=entries.values,
            entries_2=entries.dense_shape,
        )
        file.with_suffix(".txt").write_text(
            "".join(f"{outputs[key]!s}\n" for key in sorted(outputs))
        )
    try:
        loaded.signatures["checked"](splits=tf.constant([0, 2, 1, 3], tf.int64))
    except tf.errors.InvalidArgumentError as error:
        (folder / "error.txt").write_text(error.message)


def save_theirs(folder: Path) -> None:
    module = tf.Module()
    module.table = tf.Variable(tf.reshape(tf.range(16.0), [8, 2]))
    signature = [{"text": tf.RaggedTensorSpec([None, None, None], tf.string, 2, tf.int32)}]

    @tf.function(input_signature=signature)
    def serve(batch):
        words = batch["text"]
        vectors = tf.gather(module.table, tf.strings.to_hash_bucket_fast(words, 8))
        return {"means": tf.reduce_mean(vectors, axis=2), "upper": tf.strings.upper(words)}

    module.serve = serve
    tf.saved_model.save(module, folder / "theirs", serve)
    text = tf.ragged.constant([[["a", "b"], ["c"]], [], [["d"]]], row_splits_dtype=tf.int32)
    outputs = serve({"text": text})
    (folder / "theirs.txt").write_text(f"{outputs['means']!s}\n{outputs['upper']!s}\n")
    np.savez(folder / "theirs.npz", flat_values=[b"a", b"bc"], row_splits_0=[0, 2])


def exchange(folder: Path) -> None:
    run_ours(folder)
    save_theirs(folder)


if __name__ == "__main__":
    jobs = {"exchange": exchange}
    jobs[sys.argv[1]](Path(sys.argv[2]))
