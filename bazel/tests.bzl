"""The tests, laid out as in tests/CMakeLists.txt."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load(":flags.bzl", "COPTS", "LINKOPTS")

# Optimizing tests would triple their build time, and the library does their heavy work.
TEST_COPTS = COPTS + ["-O0"]

def _test_files_impl(ctx):
    links = {file.owner.name.removeprefix("tests/"): file for file in ctx.files.srcs}
    return DefaultInfo(runfiles = ctx.runfiles(symlinks = links))

test_files = rule(
    _test_files_impl,
    doc = "Makes a test's working folder look like tests/, where CTest runs it.",
    attrs = {"srcs": attr.label_list(allow_files = True)},
)

def test_for_each_folder(sources, deps, data, extras):
    """Defines one cc_test for each folder: the files in tests/ops/array make ops_array_test.

    Args:
      sources: The files of all tests.
      deps: What every test links.
      data: What every test may read.
      extras: By test name, lists to add to `deps`, `data` and `local_defines`.
    """
    by_name = {}
    for source in sources:
        name = "_".join(source.split("/")[1:-1] + ["test"])
        by_name.setdefault(name, []).append(source)
    for name, srcs in by_name.items():
        extra = extras.get(name, {})
        cc_test(
            name = name,
            timeout = "long",
            srcs = srcs,
            copts = TEST_COPTS,
            data = data + extra.get("data", []),
            # Tests that need a browser or TensorFlow skip themselves unless the caller names one.
            env = {"TRACEFN_BROWSER": "none"},
            env_inherit = ["TRACEFN_BROWSER", "TRACEFN_TF_PYTHON"],
            linkopts = LINKOPTS,
            linkstatic = True,
            local_defines = extra.get("local_defines", []),
            deps = deps + extra.get("deps", []),
        )
