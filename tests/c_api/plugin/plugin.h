#pragma once

#include <cstddef>

// Replaces the four numbers x by tanh(x) * 2, and writes the GraphDef of that, from "x" to
// "Identity". Returns its length, or 0 for a failure.
extern "C" size_t plugin_run(float* numbers, char* graph_def, size_t capacity);
