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

def _headers_of_impl(ctx):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    return CcInfo(compilation_context = merged.compilation_context)

headers_of = rule(
    _headers_of_impl,
    doc = "Gives the headers of libraries, and nothing of them to link.",
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)

def test_for_each_folder(sources, deps, data, special):
    """Defines one cc_test for each folder: the files in tests/ops/array make ops_array_test.

    Args:
      sources: The files of all tests.
      deps: What a test links.
      data: What every test may read.
      special: By test name, its own `deps`, further `data`, and `local_defines`.
    """
    by_name = {}
    for source in sources:
        name = "_".join(source.split("/")[1:-1] + ["test"])
        by_name.setdefault(name, []).append(source)
    for name, srcs in by_name.items():
        own = special.get(name, {})
        cc_test(
            name = name,
            timeout = "long",
            srcs = srcs,
            copts = TEST_COPTS,
            data = data + own.get("data", []),
            # Tests that need a browser or TensorFlow skip themselves unless the caller names one.
            env = {"TRACEFN_BROWSER": "none"},
            env_inherit = ["TRACEFN_BROWSER", "TRACEFN_TF_PYTHON"],
            linkopts = LINKOPTS,
            linkstatic = True,
            local_defines = own.get("local_defines", []),
            deps = own.get("deps", deps),
        )
