"""The flags of our own code, as in CMakeLists.txt. None reaches a dependent."""

# Bazel's default mode does not optimize, which would leave the kernels many times slower.
_OPTIMIZE = select({
    Label("//bazel:debug"): [],
    "//conditions:default": ["-O2", "-DNDEBUG"],
})

COPTS = _OPTIMIZE + [
    "-std=c++20",
    # A dependent's --copt=-ffast-math would lose NaN and infinity.
    "-fno-fast-math",
    # Without this a fused chain would round otherwise than its eager ops do.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-semantic-interposition",
    "-ffunction-sections",
    "-fdata-sections",
    # g++ gives this warning wrongly for std::optional and inlined vectors, and clang lacks it.
    "-Wno-maybe-uninitialized",
    "-Wno-unknown-warning-option",
]

LINKOPTS = ["-Wl,--gc-sections", "-Wl,--as-needed"]
