#include "tracefn/runtime/graph/origin.h"

namespace tracefn::internal {

absl::Status AtNode(const absl::Status& status, const Origin& origin) {
  std::string place;
  const auto add = [&](const std::string& part) { place += (place.empty() ? "" : ", ") + part; };
  if (!origin.name.empty()) add("node " + origin.name);
  if (!origin.op.empty()) add(fmt::format("op {}", origin.op));
  if (origin.location.file != nullptr) {
    add(fmt::format("at {}:{}", origin.location.file, origin.location.line));
  }
  if (status.ok() || place.empty()) return status;
  return {status.code(), fmt::format("{} [{}]", MessageOf(status), place)};
}

}  // namespace tracefn::internal
