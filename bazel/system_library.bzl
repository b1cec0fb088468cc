"""A repository that presents one installed library as a cc_library."""

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files({programs})

cc_library(
    name = "library",
    hdrs = glob(["include/**"], allow_empty = True),
    defines = {defines},
    includes = {includes},
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)
"""

def _missing(ctx, reason):
    fail("tracefn needs {} ({} on Debian), but {}. {}".format(
        ctx.attr.library,
        ctx.attr.debian,
        reason,
        "Install it, or add its folder of .pc files to PKG_CONFIG_PATH.",
    ))

def _pkg_config(ctx, *arguments):
    program = ctx.which("pkg-config")
    if not program:
        fail("tracefn finds its libraries with pkg-config, which is not on the PATH.")
    result = ctx.execute([program] + list(arguments) + ctx.attr.modules)
    return result.stdout.strip() if result.return_code == 0 else None

def _flags(ctx, option):
    return [flag for flag in _pkg_config(ctx, option).split(" ") if flag]

def _values(flags, prefix):
    return [flag.removeprefix(prefix) for flag in flags if flag.startswith(prefix)]

def _compiler_finds(ctx, header):
    ctx.file("probe.cc", "#if !__has_include(<{}>)\n#error\n#endif\n".format(header))
    return ctx.execute([ctx.os.environ.get("CC", "cc"), "-E", "probe.cc"]).return_code == 0

def _link_headers(ctx, folders):
    """Links the headers in from the first folder that has them, since Bazel refuses outside ones.

    Returns whether one had them. pkg-config leaves out the folders that the compiler searches.
    """
    top = ctx.attr.header.partition("/")[0]
    for folder in folders:
        if ctx.path(folder + "/" + ctx.attr.header).exists:
            for entry in [top] + ctx.attr.more_headers:
                if ctx.path(folder + "/" + entry).exists:
                    ctx.symlink(folder + "/" + entry, "include/" + entry)
            return True
    return False

def _system_library_impl(ctx):
    cflags, linkopts = [], ["-l" + ctx.attr.library]
    if _pkg_config(ctx, "--exists") != None:
        cflags, linkopts = _flags(ctx, "--cflags"), _flags(ctx, "--libs")
    elif not ctx.attr.may_lack_modules:
        _missing(ctx, "pkg-config does not find " + " ".join(ctx.attr.modules))

    linked = _link_headers(ctx, _values(cflags, "-I"))
    if not linked and not _compiler_finds(ctx, ctx.attr.header):
        _missing(ctx, "the compiler does not find <{}>".format(ctx.attr.header))

    # Not from the PATH: a generator must be of the library's version.
    for program in ctx.attr.programs:
        path = "{}/bin/{}".format(_pkg_config(ctx, "--variable=prefix"), program)
        if not ctx.path(path).exists:
            _missing(ctx, "there is no " + path)
        ctx.symlink(path, program)

    linkopts += ["-Wl,-rpath," + folder for folder in _values(linkopts, "-L")]
    ctx.file("BUILD.bazel", _BUILD.format(
        programs = ctx.attr.programs,
        includes = ["include"] if linked else [],
        defines = [] if ctx.attr.headers_only else _values(cflags, "-D"),
        linkopts = [] if ctx.attr.headers_only else linkopts,
    ))

system_library = repository_rule(
    _system_library_impl,
    doc = "Defines the target `library`, or fails with the name of what to install.",
    attrs = {
        "library": attr.string(mandatory = True, doc = "Its name, in errors."),
        "debian": attr.string(mandatory = True, doc = "Its Debian packages, in errors."),
        "modules": attr.string_list(mandatory = True, doc = "Its names for pkg-config."),
        "may_lack_modules": attr.bool(doc = "Whether to link -l<library> if they are missing."),
        "header": attr.string(mandatory = True, doc = "One header, as it is included."),
        "more_headers": attr.string_list(doc = "Files and folders beside that header's own."),
        "headers_only": attr.bool(doc = "Whether to link nothing."),
        "programs": attr.string_list(doc = "Programs installed with it, each made a target."),
    },
    environ = ["CC", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_PATH"],
    local = True,
)
