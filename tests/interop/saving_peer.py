"""TensorFlow's side of saving_test.cc: `saving_peer.py JOB FOLDER`."""

import ctypes
import os
import socket
import sys
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

v1 = tf.compat.v1
Tensors = dict[str, np.ndarray]


def read_tensors(folder: Path) -> Tensors:
    return {file.stem: np.load(file) for file in folder.glob("*.npy")}


def write_tensors(folder: Path, tensors: dict) -> None:
    folder.mkdir()
    for name, tensor in tensors.items():
        np.save(folder / f"{name}.npy", np.asarray(tensor))


def run_in_python(model: Path, feeds: Tensors) -> dict:
    loaded = tf.saved_model.load(model)
    return loaded.signatures["serving_default"](**{k: tf.constant(v) for k, v in feeds.items()})


class Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


class CApi:
    """The calls by which a C program, or TensorFlow Serving's loader, runs a SavedModel."""

    STRING_BYTES = 24  # of a TF_TString

    def __init__(self) -> None:
        (library,) = Path(tf.sysconfig.get_lib()).glob("libtensorflow_cc.*2*")
        self.library = ctypes.CDLL(str(library))
        self.status = self.call("TF_NewStatus")

    def call(self, name: str, *arguments, result=c_void_p):
        function = getattr(self.library, name)
        function.restype = result
        value = function(*arguments)
        return c_void_p(value) if result is c_void_p else value

    def checked(self, name: str, *arguments):
        value = self.call(name, *arguments, self.status)
        if self.call("TF_GetCode", self.status, result=c_int) != 0:
            raise RuntimeError(self.call("TF_Message", self.status, result=c_char_p))
        return value

    def to_tensor(self, array: np.ndarray) -> c_void_p:
        is_text = array.dtype.kind == "S"
        size = array.size * self.STRING_BYTES if is_text else array.nbytes
        dtype = tf.as_dtype(array.dtype).as_datatype_enum
        dims = (c_int64 * array.ndim)(*array.shape)
        tensor = self.call("TF_AllocateTensor", dtype, dims, array.ndim, c_size_t(size))
        data = self.call("TF_TensorData", tensor)
        if not is_text:
            ctypes.memmove(data, array.tobytes(), size)
            return tensor
        for i, text in enumerate(array.flat):
            element = c_void_p(data.value + i * self.STRING_BYTES)
            self.call("TF_StringInit", element)
            self.call("TF_StringCopy", element, bytes(text), c_size_t(len(text)))
        return tensor

    def to_array(self, tensor: c_void_p) -> np.ndarray:
        rank = self.call("TF_NumDims", tensor, result=c_int)
        shape = [self.call("TF_Dim", tensor, axis, result=c_int64) for axis in range(rank)]
        dtype = tf.as_dtype(self.call("TF_TensorType", tensor, result=c_int))
        size = self.call("TF_TensorByteSize", tensor, result=c_size_t)
        data = ctypes.string_at(self.call("TF_TensorData", tensor), size)
        return np.frombuffer(data, dtype.as_numpy_dtype).reshape(shape)

    def run(self, model: Path, feeds: Tensors) -> Tensors:
        graph = self.call("TF_NewGraph")
        options = self.call("TF_NewSessionOptions")
        tags = byref(c_char_p(b"serve"))
        session = self.checked(
            "TF_LoadSessionFromSavedModel", options, None, bytes(model), tags, 1, graph, None
        )
        (meta_graph,) = SavedModel.FromString((model / "saved_model.pb").read_bytes()).meta_graphs
        signature = meta_graph.signature_def["serving_default"]

        def endpoints(infos, keys):
            names = [infos[key].name.encode().split(b":") for key in keys]
            found = [(self.call("TF_GraphOperationByName", graph, n), int(i)) for n, i in names]
            return (Output * len(found))(*found)

        keys = list(signature.outputs)
        values = (c_void_p * len(feeds))(*map(self.to_tensor, feeds.values()))
        results = (c_void_p * len(keys))()
        inputs = endpoints(signature.inputs, feeds), values, len(feeds)
        outputs = endpoints(signature.outputs, keys), results, len(keys)
        self.checked("TF_SessionRun", session, None, *inputs, *outputs, None, 0, None)
        return {key: self.to_array(c_void_p(r)) for key, r in zip(keys, results, strict=True)}


def start_workers(count: int) -> list[tf.distribute.Server]:
    os.environ["no_grpc_proxy"] = "127.0.0.1"
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]}
    for each in sockets:
        each.close()
    return [tf.distribute.Server(cluster, "worker", task) for task in range(count)]


def run_on_workers(model: Path, feeds: Tensors) -> Tensors:
    """Each of two workers loads the model, and gets half of the rows of `x`."""
    workers = start_workers(2)
    feed_dict, fetches = {}, []
    with tf.Graph().as_default(), v1.Session(workers[0].target) as session:
        for task, rows in enumerate(np.array_split(feeds["x"], len(workers))):
            with tf.device(f"/job:worker/task:{task}"):
                loaded = v1.saved_model.load(session, ["serve"], str(model), f"task{task}")
            signature = loaded.signature_def["serving_default"]
            for key, value in (feeds | {"x": rows}).items():
                feed_dict[f"task{task}/{signature.inputs[key].name}"] = value
            fetches.append(f"task{task}/{signature.outputs['y'].name}")
        metadata = v1.RunMetadata()
        options = v1.RunOptions(output_partition_graphs=True)
        parts = session.run(fetches, feed_dict, options, metadata)
    devices = {
        node.device
        for partition in metadata.partition_graphs
        for node in partition.node
        if node.op == "VarHandleOp"
    }
    assert len(devices) == len(workers), devices
    return {"y": np.concatenate(parts)}


def inspect_objects(case: Path, feeds: Tensors) -> dict:
    """Python finds the variables by their fields, takes a gradient, and saves the model again."""
    loaded = tf.saved_model.load(case / "model")
    serve = loaded.signatures["serving_default"]
    assert serve.structured_input_signature[1]["x"] == tf.TensorSpec([None, 2], name="x")
    assert serve.structured_outputs["y"].shape.as_list() == [None, 2]
    w = loaded.net.layers[1].w
    assert w.trainable and not loaded.settings["gain"].trainable
    with tf.GradientTape() as tape:
        y = serve(**feeds)["y"]
    tf.saved_model.save(loaded, case / "saved_again", loaded.signatures)
    return {"w": w, "gain": loaded.settings["gain"], "gradient": tape.gradient(y, w)}


def serve(folder: Path) -> None:
    """Each case is a folder with a `model` and its `feeds`, and gets a folder for each loader."""
    c_api = CApi()
    for model in sorted(folder.glob("*/model")):
        case = model.parent
        print("case", case.name, flush=True)
        feeds = read_tensors(case / "feeds")
        write_tensors(case / "python", run_in_python(model, feeds))
        write_tensors(case / "c_api", c_api.run(model, feeds))
        if case.name.startswith("trained"):
            write_tensors(case / "objects", inspect_objects(case, feeds))
            write_tensors(case / "workers", run_on_workers(model, feeds))


def dense(inputs: int, outputs: int) -> tf.Module:
    layer = tf.Module()
    layer.w = tf.Variable(tf.zeros([inputs, outputs]))
    layer.b = tf.Variable(tf.zeros([outputs]))
    return layer


def pass_checkpoint(folder: Path) -> None:
    """Restores the latest checkpoint, doubles the weights, and saves the next."""
    model = tf.Module()
    model.layers = [dense(2, 3), dense(3, 2)]
    dtypes = "bool int8 uint16 int64 uint64 float16 bfloat16 float64 complex64 complex128".split()
    others = {dtype: tf.Variable(tf.zeros([3], dtype)) for dtype in dtypes}
    others["a/text.1"] = tf.Variable(["?"] * 3)
    checkpoint = tf.train.Checkpoint(model=model, others=others)
    checkpoint.restore(tf.train.latest_checkpoint(folder)).assert_consumed()
    for variable in model.variables:
        variable.assign(variable * 2)
    checkpoint.save(str(folder / "ckpt"))

    # Its index has several blocks.
    reader = tf.train.load_checkpoint(str(folder / "many"))
    keys = [f"list/{i}/.ATTRIBUTES/VARIABLE_VALUE" for i in range(10000)]
    assert [reader.get_tensor(key) for key in keys] == list(range(10000))


if __name__ == "__main__":
    jobs = {"serve": serve, "checkpoint": pass_checkpoint}
    jobs[sys.argv[1]](Path(sys.argv[2]))
