#!/usr/bin/env bash
# c_program_test.sh LIBRARY PROGRAM GRAPH: checks libtracefn_c.so as Bazel links it.
set -euo pipefail

exports=$(nm --dynamic --defined-only --format=posix "$1")
if grep -vE '^(TF|tracefn)_' <<<"$exports"; then
  echo "^ $1 must export nothing but the C API" >&2
  exit 1
fi
"./$2" "$3" fixtures/saved_model_v1 | diff -u c_api/expected.txt -
