"""Reads tracefn's dumps with TensorFlow and TensorBoard: `dump_peer.py read FOLDER`."""

import json
import sys
from pathlib import Path

from google.protobuf import json_format, text_format
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorflow.core.framework.graph_pb2 import GraphDef


def read(folder: Path) -> None:
    graph = GraphDef.FromString((folder / "graph.pb").read_bytes())
    assert graph.node and graph.library.function
    assert text_format.Parse((folder / "graph.pbtxt").read_text(), GraphDef()) == graph
    assert json_format.Parse((folder / "graph.json").read_text(), GraphDef()) == graph
    (folder / "theirs.json").write_text(json_format.MessageToJson(graph))

    events = EventAccumulator(str(folder / "logs")).Reload()
    assert GraphDef.FromString(events.SerializedGraph()) == graph

    call, *others = json.loads((folder / "trace.json").read_text())["traceEvents"]
    end = call["ts"] + call["dur"]
    assert others and all(call["ts"] <= step["ts"] <= end for step in others)
    assert json.loads((folder / "plan.json").read_text())["nodes"]


if __name__ == "__main__":
    {"read": read}[sys.argv[1]](Path(sys.argv[2]))
