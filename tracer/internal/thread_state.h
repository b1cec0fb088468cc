// What the tracer keeps for each thread.
#pragma once

#include <cstdint>
#include <string>

#include "tracefn/runtime/core/source_location.h"

namespace tracefn::internal {

class Trace;
struct Recorder;

struct ThreadState {
  Trace* trace = nullptr;                     // the innermost one; null while ops run eagerly
  SourceLocation call_site;                   // of the outermost CallSite within that trace
  const std::string* eager_prefix = nullptr;  // of the innermost name scope outside a trace
  const Recorder* recorder = nullptr;         // set while a tape that was opened here is open
  uint64_t tape_context = 0;                  // tells those tapes from the ones around this trace
};

inline constinit thread_local ThreadState thread_state;

}  // namespace tracefn::internal
