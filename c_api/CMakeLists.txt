file(GLOB c_api_sources CONFIGURE_DEPENDS *.cc)
add_library(tracefn_c SHARED ${c_api_sources})
add_library(tracefn::c ALIAS tracefn_c)
tracefn_configure(tracefn_c)
tracefn_link_privately(tracefn_c EXPORTS TF_* tracefn_*)
target_link_libraries(tracefn_c PRIVATE tracefn_internal)
target_compile_options(tracefn_c PRIVATE -fno-semantic-interposition)
target_include_directories(tracefn_c INTERFACE
  $<BUILD_INTERFACE:${include_root}> $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/compat>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tracefn/c_api/compat>)
set_target_properties(tracefn_c PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  EXPORT_NAME c LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(boundary.cc PROPERTIES
  COMPILE_DEFINITIONS TRACEFN_VERSION="${PROJECT_VERSION}")
