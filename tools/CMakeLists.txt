find_package(CLI11 CONFIG REQUIRED)

file(GLOB command_sources CONFIGURE_DEPENDS command/*.cc)
add_executable(tracefn_command ${command_sources})
tracefn_configure(tracefn_command)
target_link_libraries(tracefn_command PRIVATE tracefn_internal CLI11::CLI11)
set_target_properties(tracefn_command PROPERTIES
  OUTPUT_NAME tracefn RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(command/stand_alone.cmake)
tracefn_stand_alone(tracefn_command)
# CLI11 is large, and the library does the work.
target_compile_options(tracefn_command PRIVATE $<$<CONFIG:Release>:-Os>)
set_source_files_properties(command/main.cc PROPERTIES
  COMPILE_DEFINITIONS TRACEFN_VERSION="${PROJECT_VERSION}")

foreach(example audio demo sentences server train)
  add_executable(tracefn_${example} ${PROJECT_SOURCE_DIR}/examples/${example}.cc)
  tracefn_configure(tracefn_${example})
  target_link_libraries(tracefn_${example} PRIVATE tracefn)
  set_target_properties(tracefn_${example} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()

find_package(benchmark CONFIG REQUIRED)
file(GLOB benchmark_sources CONFIGURE_DEPENDS benchmark/*.cc)
add_executable(tracefn_benchmark ${benchmark_sources})
tracefn_configure(tracefn_benchmark)
target_link_libraries(tracefn_benchmark PRIVATE tracefn_internal benchmark::benchmark)

set_target_properties(tracefn_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
