"""TensorFlow's side of the interop tests: `tensorflow_peer.py JOB FOLDER`."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.op_def_pb2 import OpDef
from tensorflow.python.framework import op_def_registry

# These change no result. Traced graphs leave them out, as those of TensorFlow 2.11 do.
NEWER_ATTRS = {"grad_a", "grad_b", "grad_x", "grad_y", "sparse_gradient"}
NEWER_ATTRS_BY_OP = {"VarHandleOp": {"debug_name"}}

KINDS = {
    "bytes": "string",
    "ints": "list(int)",
    "floats": "list(float)",
    "strings": "list(string)",
    "shapes": "list(shape)",
    "funcs": "list(func)",
    "types": "list(type)",
}


@contextlib.contextmanager
def stdout_to(path: Path) -> Iterator[None]:
    """Redirects the descriptor itself, since PrintV2 writes from C++."""
    original = os.dup(1)
    with path.open("wb") as file:
        os.dup2(file.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(original, 1)
            os.close(original)


def read_graph(path: Path) -> tf.compat.v1.GraphDef:
    if path.suffix == ".pb":
        return tf.compat.v1.GraphDef.FromString(path.read_bytes())
    return text_format.Parse(path.read_text(encoding="utf-8"), tf.compat.v1.GraphDef())


def run_graph(path: Path) -> None:
    """Writes the outputs, or the error, to a folder named after the file's suffix."""
    results = path.parent / path.suffix[1:]
    results.mkdir()
    feeds = {f"{feed.stem}:0": np.load(feed) for feed in path.parent.glob("feeds/*.npy")}
    fetches = [f"{name}:0" for name in (path.parent / "fetches.txt").read_text().split()]
    try:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.graph_util.import_graph_def(read_graph(path), name="")
            with stdout_to(results / "printed.txt"):
                outputs = session.run(fetches, feeds)
    except (tf.errors.OpError, ValueError) as error:
        (results / "error.txt").write_text(str(error), encoding="utf-8")
        return
    for i, output in enumerate(map(np.asarray, outputs)):
        np.save(results / f"{i}.npy", output.astype(bytes) if output.dtype == object else output)


def run_graphs(folder: Path) -> None:
    for path in sorted(folder.glob("*/graph.*")):
        run_graph(path)


@dataclass
class Signature:
    """Arguments are (name, type), and attributes map a name to (kind, default)."""

    inputs: list[tuple[str, str]] = field(default_factory=list)
    outputs: list[tuple[str, str]] = field(default_factory=list)
    attrs: dict[str, tuple[str, AttrValue | None]] = field(default_factory=dict)


def read_signatures(path: Path) -> dict[str, Signature]:
    signatures: dict[str, Signature] = {}
    signature = Signature()
    for line in path.read_text().splitlines():
        match line.split(" "):
            case ["op", name]:
                signature = signatures[name] = Signature()
            case ["input", name, dtype]:
                signature.inputs.append((name, dtype))
            case ["output", name, dtype]:
                signature.outputs.append((name, dtype))
            case ["attr", name, kind, default]:
                value = None if default == "-" else AttrValue.FromString(bytes.fromhex(default))
                signature.attrs[name] = (KINDS.get(kind, kind), value)
            case _:
                raise ValueError(f"cannot read the line {line!r}")
    return signatures


def signature_of(op: OpDef) -> Signature:
    newer = NEWER_ATTRS | NEWER_ATTRS_BY_OP.get(op.name, set())

    def describe(argument: OpDef.ArgDef) -> tuple[str, str]:
        attr = argument.type_attr or argument.type_list_attr
        dtype = attr or tf.as_dtype(argument.type).name
        return argument.name, f"{argument.number_attr}*{dtype}" if argument.number_attr else dtype

    return Signature(
        [describe(argument) for argument in op.input_arg],
        [describe(argument) for argument in op.output_arg],
        {
            attr.name: (attr.type, attr.default_value if attr.HasField("default_value") else None)
            for attr in op.attr
            if attr.name not in newer
        },
    )


def differences(name: str, ours: Signature) -> Iterator[str]:
    op = op_def_registry.get(name)
    if op is None:
        yield f"{name} is not one of TensorFlow's ops"
        return
    theirs = signature_of(op)
    parts = [("inputs", ours.inputs, theirs.inputs), ("outputs", ours.outputs, theirs.outputs)]
    for attr in sorted(ours.attrs.keys() | theirs.attrs.keys()):
        parts.append((attr, ours.attrs.get(attr), theirs.attrs.get(attr)))
    for what, our, their in parts:
        if our != their:
            yield " ".join(f"{name}.{what} is {our}, but in TensorFlow {their}".split())


def compare_signatures(folder: Path) -> None:
    signatures = read_signatures(folder / "signatures.txt")
    lines = [line for name, ours in signatures.items() for line in differences(name, ours)]
    (folder / "differences.txt").write_text("\n".join(lines))
    (folder / "compared.txt").write_text(str(len(signatures)))


if __name__ == "__main__":
    jobs = {"run": run_graphs, "signatures": compare_signatures}
    jobs[sys.argv[1]](Path(sys.argv[2]))
