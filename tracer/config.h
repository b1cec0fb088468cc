// Settings of the whole process. Any thread may change them at any time.
#pragma once

#include <functional>
#include <string_view>

namespace tracefn::config {

// While true, calling a tf::function runs its body op by op, and traces nothing. For debugging.
void run_functions_eagerly(bool run_eagerly);
bool functions_run_eagerly();

// The most threads that an eager op may use, the caller's included, and the default for functions
// that are first called afterwards. 0, as at the start, means all cores.
void set_num_threads(int threads);
// Never 0.
int num_threads();

// Receives warnings, such as that of frequent retracing, on the thread that causes them. Without a
// callback they are dropped: the library prints nothing by itself.
using LogCallback = std::function<void(std::string_view message)>;
void set_log_callback(LogCallback callback);

}  // namespace tracefn::config
