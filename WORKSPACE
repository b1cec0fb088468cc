# Names the project for Bazel. The build itself is CMake's: see README.md.
workspace(name = "tracefn")
