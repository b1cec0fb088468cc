#include "tracefn/runtime/formats/event_file.h"

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#include "tracefn/runtime/core/format.h"
#include "tracefn/runtime/formats/crc32c.h"
#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

// The tags of the fields of tensorflow.Event.
constexpr char kWallTime = 1 << 3 | 1;
constexpr char kFileVersion = 3 << 3 | 2;
constexpr char kGraphDef = 4 << 3 | 2;

std::string BytesOf(auto number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

std::string Event(char tag, std::string_view content) {
  std::string event = kWallTime + BytesOf(static_cast<double>(std::time(nullptr))) + tag;
  AppendVarint(content.size(), event);
  return event.append(content);
}

void AppendRecord(std::string_view record, std::string& file) {
  const std::string length = BytesOf(uint64_t{record.size()});
  for (const std::string_view part : {std::string_view(length), record}) {
    file.append(part).append(BytesOf(MaskCrc(ExtendCrc32c(0, part))));
  }
}

}  // namespace

std::string GraphEventFile(std::string_view graph_def) {
  std::string file;
  AppendRecord(Event(kFileVersion, "brain.Event:2"), file);
  AppendRecord(Event(kGraphDef, graph_def), file);
  return file;
}

std::string NewEventFileName() {
  static std::atomic<int> files = 0;
  return fmt::format("events.out.{}.{}.tracefn.{}.{}", kEventFileMark, std::time(nullptr), getpid(),
                     files++);
}

}  // namespace tracefn::internal
