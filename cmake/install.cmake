# Installs the library, its public headers, the command and the CMake package.
include(CMakePackageConfigHelpers)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/tracefn)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tracefn)

# What is installed finds a shared tracefn wherever the folder is moved, and other libraries where
# the build found them.
if(APPLE)
  set(origin @loader_path)
else()
  set(origin $ORIGIN)
endif()
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
function(tracefn_set_run_path target path)
  set_property(TARGET ${target} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
  if(BUILD_SHARED_LIBS)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${path})
  endif()
endfunction()

tracefn_set_run_path(tracefn ${origin})
install(TARGETS tracefn EXPORT tracefnTargets)
if(TARGET tracefn_command)
  tracefn_set_run_path(tracefn_command ${origin}/${to_libraries})
  install(TARGETS tracefn_command)
endif()
if(TARGET tracefn_c)
  tracefn_set_run_path(tracefn_c ${origin})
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
install(FILES README.md SECURITY.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# The binaries hold code of these libraries, whose licences ask that their notices go along.
foreach(name absl cli11 farmhash fmt hwy protobuf re2 snappy utf8proc)
  set(notice /usr/share/doc/lib${name}-dev/copyright)
  if(EXISTS ${notice} AND absl_DIR MATCHES "^/usr/lib/")
    file(REAL_PATH ${notice} notice)
    install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${name}.txt)
  endif()
endforeach()

install(EXPORT tracefnTargets NAMESPACE tracefn:: DESTINATION ${package})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tracefnConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tracefnConfig.cmake cmake/dependencies.cmake cmake/link_privately.cmake
  ${PROJECT_BINARY_DIR}/tracefnConfigVersion.cmake DESTINATION ${package})
