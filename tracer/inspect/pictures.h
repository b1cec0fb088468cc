// A diagram for Graphviz, for a browser and for scripts. Names stay text in all three.
#pragma once

#include <string>

#include "tracefn/tracer/inspect/diagram.h"

namespace tracefn::internal {

std::string Dot(const Diagram& diagram);

// One object, whose form docs/inspecting.md gives. Its texts are made printable.
std::string DiagramJson(const Diagram& diagram);

// One file that needs nothing else: that object, and the viewer in page/.
std::string Page(const Diagram& diagram);

}  // namespace tracefn::internal
