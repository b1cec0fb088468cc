#include "tracefn/tracer/ops/internal/window.h"

#include <algorithm>
#include <string>

namespace tracefn::internal {
namespace {

std::string NameOf(DataFormat format) {
  const std::string axes = std::string("DHW").substr(kMaxSpatialRank - format.spatial_rank);
  return format.channels_first ? "NC" + axes : "N" + axes + "C";
}

}  // namespace

DataFormat RequireFormat(std::string_view name, int spatial_rank) {
  const DataFormat last = {spatial_rank, false};
  const DataFormat first = {spatial_rank, true};
  if (name.empty() || name == NameOf(last)) return last;
  if (name == NameOf(first)) return first;
  Fail("data_format must be {} or {}, but is '{}'", NameOf(last), NameOf(first), name);
}

Ints ForEachAxis(const IntList& list, DataFormat format, std::string_view what) {
  Ints entries = RequireInts(list, what);
  const int64_t size = std::ssize(entries);
  if (size == 1 || size == format.spatial_rank) {
    entries.resize(format.spatial_rank, entries.front());
    entries.insert(entries.begin(), 1);
    entries.insert(entries.begin() + format.channel_axis(), 1);
  } else if (size != format.rank()) {
    Fail("{} should be of length 1, {} or {}, but has length {}", what, format.spatial_rank,
         format.rank(), size);
  }
  if (format.spatial_rank == 1) entries.insert(entries.begin() + format.spatial_axis(0), 1);
  return entries;
}

Attrs LayoutAttrs(DataFormat format, const WindowPadding& padding) {
  Attrs attrs = {{"data_format", NameOf({std::max(format.spatial_rank, 2), format.channels_first})},
                 {"padding", padding.name()}};
  if (padding.name() != "EXPLICIT") return attrs;
  if (std::ssize(padding.pairs()) != format.rank()) {
    Fail("Explicit padding must have {} pairs, but has {}", format.rank(), padding.pairs().size());
  }
  Ints paddings;
  for (const auto& pair : padding.pairs())
    paddings.insert(paddings.end(), pair.begin(), pair.end());
  if (format.spatial_rank == 1) {
    paddings.insert(paddings.begin() + int64_t{2} * format.spatial_axis(0), 2, 0);
  }
  attrs.Set("explicit_paddings", std::move(paddings));
  return attrs;
}

}  // namespace tracefn::internal
