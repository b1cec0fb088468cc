cmake_minimum_required(VERSION 3.22)
project(tracefn VERSION 0.1.0 LANGUAGES CXX)

option(TRACEFN_BUILD_TOOLS "Build the command, the demo and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(TRACEFN_BUILD_C_API "Build libtracefn_c, TensorFlow's C API" ${PROJECT_IS_TOP_LEVEL})
option(TRACEFN_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TRACEFN_INSTALL "Install the library and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(TRACEFN_WERROR "Treat compiler warnings as errors" OFF)
option(TRACEFN_PRECOMPILE "Precompile common headers, for a faster build without ccache" OFF)
option(TRACEFN_SANITIZE "Build with ASan and UBSan, and link the fuzzers" OFF)

# -O3 makes the code larger and slower to build; the hot loops are vectorized by hand.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(CCACHE ccache)
  if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT TRACEFN_PRECOMPILE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  endif()
else()
  include(cmake/subproject.cmake)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
if(tracefn_missing)
  message(FATAL_ERROR "${tracefn_missing}")
endif()
include(cmake/link_privately.cmake)
if(TRACEFN_SANITIZE)
  include(cmake/sanitizers.cmake)
endif()
# Only Highway's headers are used: see ops/simd/dispatch.h.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

# Sources say "tracefn/runtime/...", here as after installation.
set(include_root ${PROJECT_BINARY_DIR}/include)
set(generated_root ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${include_root}/tracefn ${generated_root})
foreach(entry proto runtime ops tracer c_api tools tests tracefn.h proto.h)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${include_root}/tracefn/${entry} SYMBOLIC)
endforeach()

# The flags of our own code. None reaches a program that links the library.
function(tracefn_configure target)
  # Without -ffp-contract=off a fused chain would round otherwise than its eager ops do.
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffp-contract=off -fno-math-errno
    -ffunction-sections -fdata-sections $<$<BOOL:${TRACEFN_WERROR}>:-Werror>)
  # g++ gives this warning wrongly for std::optional and inlined vectors.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  # Newer g++ gives this one wrongly for a braced list in one arm of a conditional.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    target_compile_options(${target} PRIVATE -Wno-dangling-pointer)
  endif()
  # clang gives this one inside the std::stable_sort of libstdc++ 12.
  if(TRACEFN_WERROR AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)
  endif()
  if(NOT APPLE)
    target_link_options(${target} PRIVATE LINKER:--gc-sections LINKER:--as-needed)
  endif()
endfunction()

file(GLOB schemas CONFIGURE_DEPENDS proto/*.proto)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  set(stem ${generated_root}/tracefn/proto/${name})
  add_custom_command(OUTPUT ${stem}.pb.cc ${stem}.pb.h
    COMMAND protobuf::protoc -I${include_root} --cpp_out=${generated_root}
            tracefn/proto/${name}.proto
    DEPENDS ${schemas})
  list(APPEND generated_sources ${stem}.pb.cc)
endforeach()
set_source_files_properties(${generated_sources} PROPERTIES COMPILE_OPTIONS -w)

# Each file of the graph page becomes a raw string literal, in a file of its name plus ".inc".
file(GLOB page_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} tracer/inspect/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(page_file ${page_files})
  file(READ ${page_file} content)
  file(CONFIGURE OUTPUT ${generated_root}/tracefn/${page_file}.inc
    CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
endforeach()
# What runs once for a model is built for size.
file(GLOB cold_sources CONFIGURE_DEPENDS runtime/tf1/*.cc tracer/compare/*.cc tracer/inspect/*.cc
  tracer/load/*.cc tracer/save/*.cc)
set_property(SOURCE ${cold_sources} ${generated_sources} APPEND PROPERTY COMPILE_OPTIONS
  $<$<CONFIG:Release>:-Os>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS runtime/*.cc ops/*.cc tracer/*.cc)
add_library(tracefn ${sources} ${generated_sources})
add_library(tracefn::tracefn ALIAS tracefn)
tracefn_configure(tracefn)
set_target_properties(tracefn PROPERTIES POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_options(tracefn PRIVATE -fno-semantic-interposition)
target_compile_features(tracefn PUBLIC cxx_std_20)
target_include_directories(tracefn PUBLIC
  $<BUILD_INTERFACE:${include_root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(tracefn SYSTEM
  PUBLIC $<BUILD_INTERFACE:${generated_root}> PRIVATE ${HIGHWAY_INCLUDE_DIR})
set(abseil absl::cord absl::hash absl::inlined_vector absl::status
  absl::statusor absl::str_format absl::strings)
target_link_libraries(tracefn PUBLIC fmt::fmt protobuf::libprotobuf
  PRIVATE ${abseil} Snappy::snappy Threads::Threads)
target_link_libraries(tracefn PRIVATE tracefn::farmhash tracefn::re2 tracefn::utf8proc)

# What the tools and the tests link, since they use internal headers.
add_library(tracefn_internal INTERFACE)
target_link_libraries(tracefn_internal INTERFACE tracefn ${abseil} Threads::Threads)

if(TRACEFN_BUILD_C_API)
  add_subdirectory(c_api)
endif()
if(TRACEFN_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(TRACEFN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(TRACEFN_PRECOMPILE)
  include(cmake/precompile.cmake)
endif()
if(TRACEFN_INSTALL)
  include(cmake/install.cmake)
endif()
if(TRACEFN_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()
