# Installs the library, its public headers, the command and the CMake package.
include(CMakePackageConfigHelpers)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/tracefn)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tracefn)

install(TARGETS tracefn EXPORT tracefnTargets)
if(TARGET tracefn_command)
  install(TARGETS tracefn_command)
endif()
if(TARGET tracefn_c)
  install(TARGETS tracefn_c EXPORT tracefnTargets)
  install(FILES c_api/c_api.h DESTINATION ${headers}/c_api)
  install(DIRECTORY c_api/compat DESTINATION ${headers}/c_api)
endif()

install(FILES tracefn.h proto.h DESTINATION ${headers})
install(DIRECTORY tracer DESTINATION ${headers} FILES_MATCHING PATTERN *.h
  PATTERN gradients EXCLUDE PATTERN internal EXCLUDE PATTERN inspect EXCLUDE PATTERN load EXCLUDE
  PATTERN save EXCLUDE PATTERN compare EXCLUDE)
install(FILES runtime/core/array.h runtime/core/dtype.h runtime/core/format.h runtime/core/half.h
  runtime/core/source_location.h runtime/core/watch.h DESTINATION ${headers}/runtime/core)
install(DIRECTORY ${generated_root}/tracefn/proto DESTINATION ${headers} FILES_MATCHING PATTERN *.h)

install(EXPORT tracefnTargets NAMESPACE tracefn:: DESTINATION ${package})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tracefnConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tracefnConfig.cmake cmake/dependencies.cmake cmake/link_privately.cmake
  ${PROJECT_BINARY_DIR}/tracefnConfigVersion.cmake DESTINATION ${package})
