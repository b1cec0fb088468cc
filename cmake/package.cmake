# What `cpack` makes of the installation: a .tar.gz, and a .deb where Debian's tools are at hand.
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME tracefn-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tf.function for C++")
set(CPACK_PACKAGE_DESCRIPTION
  "Traces C++ lambdas to TensorFlow graphs, and runs SavedModels without TensorFlow.")
set(CPACK_PACKAGE_VENDOR tracefn)
set(CPACK_PACKAGE_CONTACT "The tracefn developers" CACHE STRING "The maintainer that a .deb names")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(\\.git/|build|bazel-)")

# A .deb can name its dependencies only if they are the system's.
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS AND absl_DIR MATCHES "^/usr/lib/" AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  # The binaries' dependencies are read from them. These are what find_package(tracefn) looks for.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libabsl-dev, libfarmhash-dev, libfmt-dev, libprotobuf-dev, \
libre2-dev, libsnappy-dev, libutf8proc-dev")
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
endif()

include(CPack)
