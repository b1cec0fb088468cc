"""Dumps and compares models: `check_models.py TRACEFN CASE...`.

A case is a folder whose case.json names a model, its inputs and outputs, and perhaps a signature.
Graphviz must render the DOT, and text and JSON must give the binary GraphDef back. In a Python that
has TensorFlow, that must parse the same message from all three. `compare` must find rounding at
most, and with `--exact` nothing.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

try:
    from google.protobuf import json_format, text_format
    from tensorflow.core.framework.graph_pb2 import GraphDef
except ImportError:
    GraphDef = None

# Python's parsers of text are slow over large weights.
MOST_PARSED_BYTES = int(os.environ.get("TRACEFN_MOST_PARSED_BYTES", 1_000_000))


def run(*command: str, given: bytes = b"", folder: str = ".") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, timeout=300, cwd=folder)
    if done.returncode != 0 or not done.stdout:
        said = (done.stderr or done.stdout).decode(errors="replace")
        raise AssertionError(f"{' '.join(command)}: {said}")
    return done.stdout


def check_views(dump: list[str]) -> None:
    for form in ["summary", "tensors", "html", "code"]:
        run(*dump, "--format", form)
    for form in ["summary", "tensors", "html"]:
        run(*dump, "--format", form, "--optimized")
    json.loads(run(*dump, "--format", "json", "--optimized"))
    for optimized in [[], ["--optimized"]]:
        run("dot", "-Tsvg", given=run(*dump, "--format", "dot", *optimized))


def check_lossless(tracefn: str, model: str) -> None:
    binary, text, as_json, events = (
        run(tracefn, "dump", model, "--format", form)
        for form in ["pb", "pbtxt", "json", "tensorboard"]
    )
    assert binary in events, f"{model}: the event file lacks the graph"
    for content in [text, as_json]:
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            assert run(tracefn, "dump", file.name, "--format", "pb") == binary, f"{model} changed"
    if GraphDef is None:
        return
    graph = GraphDef.FromString(binary)
    for parser, content in [(text_format, text), (json_format, as_json)]:
        if len(content) <= MOST_PARSED_BYTES:
            assert parser.Parse(content, GraphDef()) == graph, f"{model}: TensorFlow differs"


def check_comparison(compare: list[str], folder: str) -> None:
    run(*compare, folder=folder)
    report = run(*compare, "--exact", folder=folder).decode()
    assert "are identical" in report, f"{folder}: {report}"


def main(tracefn: str, *folders: str) -> int:
    tracefn = str(Path(tracefn).resolve())
    dumps = set()
    comparisons = []
    for folder in folders:
        case = json.loads(Path(folder, "case.json").read_text())
        signature = ["--signature", case["signature"]] if "signature" in case else []
        outputs = [word for name in case["outputs"] for word in ["-o", name]]
        model = str(Path(folder, case["model"]).resolve())
        dumps.add((tracefn, "dump", model, *signature, *outputs))
        inputs = [f"--input={name}={value}" for name, value in case["inputs"].items()]
        comparisons.append(([tracefn, "compare", model, *signature, *outputs, *inputs], folder))
    models = {dump[2] for dump in dumps}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(check_views, list(dump)) for dump in sorted(dumps)]
        jobs += [pool.submit(check_lossless, tracefn, model) for model in sorted(models)]
        jobs += [pool.submit(check_comparison, *comparison) for comparison in comparisons]
    failures = [job.exception() for job in jobs if job.exception()]
    for failure in failures:
        print(failure, file=sys.stderr)
    print(f"Dumped and compared {len(models)} models: {len(failures)} failures.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
