// TensorBoard's event files.
#pragma once

#include <string>
#include <string_view>

namespace tracefn::internal {

// TensorBoard reads the files that have this in their names.
inline constexpr std::string_view kEventFileMark = "tfevents";

// A file that holds one binary GraphDef, stamped with the present time.
std::string GraphEventFile(std::string_view graph_def);

// A name that no other call gives, and that sorts after those of earlier seconds.
std::string NewEventFileName();

}  // namespace tracefn::internal
