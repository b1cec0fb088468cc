// How time and memory grow with the size of a graph, and with the number of calls and shapes.
#pragma once

namespace tracefn::benchmarks {

// Prints two tables, and returns whether every row is within its bound. It forks for each figure,
// so call it before the process has started a thread or grown its heap.
bool ReportScaling();

}  // namespace tracefn::benchmarks
