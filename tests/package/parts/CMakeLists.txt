# Uses the parts of the package that examples/consumer does not.
cmake_minimum_required(VERSION 3.22)
project(parts LANGUAGES CXX)

find_package(tracefn 0.1 REQUIRED)
add_library(plugin SHARED plugin.cc)
tracefn_link_privately(plugin EXPORTS plugin_*)
add_executable(host host.cc)
target_link_libraries(host PRIVATE plugin)

add_executable(version version.cc)
target_link_libraries(version PRIVATE tracefn::c)
