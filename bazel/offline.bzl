"""Stand-ins for the rule sets that Bazel 7 downloads even to build plain C++."""

def _forward(*rules):
    return "".join(["def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(r) for r in rules])

def _ignore(*rules):
    return "".join(["def {}(**kwargs):\n    pass\n".format(rule) for rule in rules])

# The files that Bazel's own packages load, by repository.
_RULE_SETS = {
    "bazel_skylib": {"bzl_library.bzl": _ignore("bzl_library")},
    "rules_cc": {
        "cc/defs.bzl": _forward(
            "cc_binary",
            "cc_library",
            "cc_test",
            "cc_toolchain",
            "cc_toolchain_suite",
        ),
    },
    "rules_python": {"python/defs.bzl": _ignore("py_binary", "py_library", "py_test")},
}

def _stand_in_impl(ctx):
    for path, content in ctx.attr.files.items():
        ctx.file(path, content)
        ctx.file(path[:path.rfind("/") + 1] + "BUILD.bazel")

_stand_in = repository_rule(_stand_in_impl, attrs = {"files": attr.string_dict()})

def offline_rule_sets():
    """Lets a WORKSPACE that holds only C++ build without a network.

    Call it last: a rule set that the workspace has already defined is kept. Python targets
    vanish under the stand-in for rules_python, so a workspace with any must define the real one.
    """
    for name, files in _RULE_SETS.items():
        if not native.existing_rule(name):
            _stand_in(name = name, files = files)
