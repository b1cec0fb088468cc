# A project that uses tracefn, in either of two ways:
#
#   cmake -B build -DCMAKE_PREFIX_PATH=FOLDER    an installation, or an unpacked package
#   cmake -B build -DTRACEFN_GIT_URL=URL         the sources, which it fetches and builds
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(TRACEFN_GIT_URL)
  set(TRACEFN_GIT_TAG main CACHE STRING "A branch, a tag or a commit")
  include(FetchContent)
  FetchContent_Declare(tracefn GIT_REPOSITORY ${TRACEFN_GIT_URL} GIT_TAG ${TRACEFN_GIT_TAG})
  FetchContent_MakeAvailable(tracefn)
else()
  find_package(tracefn REQUIRED)
endif()

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE tracefn::tracefn)
