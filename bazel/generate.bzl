"""Generated sources."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":flags.bzl", "COPTS")

# Where a genrule finds the checkout, in this workspace and in a dependent one.
SOURCE_ROOT = Label("//:tracefn").workspace_root or "."

PROTOC = "$(execpath @tracefn_protobuf//:protoc) -Itracefn=" + SOURCE_ROOT

def schema_library(name, schemas):
    """Compiles .proto files, which import each other and are included as "tracefn/<path>"."""
    stems = ["generated/tracefn/" + schema.removesuffix(".proto") for schema in schemas]
    sources = [stem + ".pb.cc" for stem in stems]
    headers = [stem + ".pb.h" for stem in stems]
    native.genrule(
        name = name + "_sources",
        srcs = schemas,
        outs = sources + headers,
        cmd = " ".join([PROTOC, "--cpp_out=$(RULEDIR)/generated"] +
                       ["tracefn/" + schema for schema in schemas]),
        tools = ["@tracefn_protobuf//:protoc"],
    )
    cc_library(
        name = name,
        srcs = sources,
        hdrs = headers,
        copts = COPTS + ["-w"],
        includes = ["generated"],
        linkstatic = True,
        deps = ["@tracefn_protobuf//:library"],
    )

def string_literals(name, files):
    """Turns each file into a raw string literal, in a file of its name plus ".inc"."""
    for file in files:
        native.genrule(
            name = file + ".embed",
            srcs = [file],
            outs = [file + ".inc"],
            cmd = """{ printf 'R"embedded('; cat $<; echo ')embedded"'; } >$@""",
        )
    native.filegroup(name = name, srcs = [file + ".inc" for file in files])
