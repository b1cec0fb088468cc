workspace(name = "tracefn")

load("//bazel:dependencies.bzl", "tracefn_dependencies")
load("//bazel:offline.bzl", "offline_rule_sets")

tracefn_dependencies()

offline_rule_sets()
