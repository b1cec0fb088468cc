#include "tracefn/ops/debug/print_stream.h"

#include <mutex>
#include <ostream>
#include <utility>

namespace tracefn::internal {
namespace {

constinit std::mutex print_mutex;
constinit std::ostream* print_stream = nullptr;

}  // namespace

std::ostream* SetPrintStream(std::ostream* stream) {
  const std::lock_guard lock(print_mutex);
  return std::exchange(print_stream, stream);
}

void WritePrinted(std::string_view text, std::FILE* fallback) {
  const std::lock_guard lock(print_mutex);
  if (print_stream != nullptr) {
    print_stream->write(text.data(), std::ssize(text)).flush();
  } else {
    std::fwrite(text.data(), 1, text.size(), fallback);
    std::fflush(fallback);
  }
}

}  // namespace tracefn::internal
