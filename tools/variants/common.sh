#!/usr/bin/env bash
# What the variants share. Each sources this first, and is then in the root of the checkout.
# shellcheck disable=SC2034
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

variant=$(basename "$0")
build=$PWD/build-variants/$variant
# For what is downloaded, which all checkouts can share.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tracefn-variants/$variant
jobs=${TRACEFN_JOBS:-$(getconf _NPROCESSORS_ONLN)}
targets=(all)
excluded_tests='^$'

fail() {
  echo "$1" >&2
  exit 1
}

# build_variant [CMAKE OPTION...]: builds $targets in $build, and goes on after an error.
build_variant() {
  cmake -G Ninja -B "$build" --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1 \
    -DTRACEFN_PRECOMPILE=ON -DTRACEFN_WERROR=ON "$@"
  cmake --build "$build" --parallel "$jobs" --target "${targets[@]}" -- -k 0
}

test_variant() {
  ctest --test-dir "$build" --parallel "$jobs" --output-on-failure --no-tests=error --progress \
    --exclude-regex "$excluded_tests"
}
