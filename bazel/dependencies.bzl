"""The installed libraries that tracefn uses. Each is looked for only when a target needs it."""

load(":system_library.bzl", "system_library")

_ABSEIL = "cord hash inlined_vector status statusor str_format strings"

_LIBRARIES = {
    "abseil": dict(
        debian = "libabsl-dev",
        header = "absl/status/status.h",
        modules = ["absl_" + part for part in _ABSEIL.split(" ")],
    ),
    "benchmark": dict(debian = "libbenchmark-dev", header = "benchmark/benchmark.h"),
    "cli11": dict(debian = "libcli11-dev", header = "CLI/CLI.hpp", modules = ["CLI11"]),
    "farmhash": dict(debian = "libfarmhash-dev", header = "farmhash.h", may_lack_modules = True),
    "fmt": dict(debian = "libfmt-dev", header = "fmt/core.h"),
    "googletest": dict(
        debian = "libgtest-dev and libgmock-dev",
        header = "gtest/gtest.h",
        modules = ["gmock", "gtest_main"],
        more_headers = ["gmock"],
    ),
    "highway": dict(
        debian = "libhwy-dev",
        header = "hwy/highway.h",
        headers_only = True,
        modules = ["libhwy"],
    ),
    "protobuf": dict(
        debian = "libprotobuf-dev and protobuf-compiler",
        header = "google/protobuf/message.h",
        # Newer protobuf's headers include these.
        more_headers = ["absl", "utf8_range.h", "utf8_validity.h"],
        programs = ["protoc"],
    ),
    "re2": dict(debian = "libre2-dev", header = "re2/re2.h"),
    "snappy": dict(
        debian = "libsnappy-dev",
        header = "snappy.h",
        may_lack_modules = True,
        more_headers = ["snappy-stubs-public.h"],
    ),
    "utf8proc": dict(debian = "libutf8proc-dev", header = "utf8proc.h", modules = ["libutf8proc"]),
}

def tracefn_dependencies():
    """Defines the repository tracefn_<name> of each library, unless the WORKSPACE has it."""
    for library, attributes in _LIBRARIES.items():
        name = "tracefn_" + library
        if not native.existing_rule(name):
            system_library(name = name, library = library, **({"modules": [library]} | attributes))
