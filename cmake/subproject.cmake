# For a build under add_subdirectory or FetchContent, which inherits the other project's settings.
# What is set here holds for our folders alone.

# CMake's default is no optimization at all, which nobody wants of kernels.
get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
get_directory_property(inherited_options COMPILE_OPTIONS)
if(NOT CMAKE_BUILD_TYPE AND NOT has_configurations
   AND NOT " ${CMAKE_CXX_FLAGS};${inherited_options}" MATCHES "[ ;]-O")
  message(STATUS "No build type is set, so tracefn takes ${CMAKE_CXX_FLAGS_RELEASE}")
  string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_CXX_FLAGS_RELEASE}")
endif()

# The results depend on NaN, infinities and the order of sums.
add_compile_options(-fno-fast-math)
# Files use the same names in their anonymous namespaces.
set(CMAKE_UNITY_BUILD OFF)
# No declaration is marked for export.
if(BUILD_SHARED_LIBS)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()
