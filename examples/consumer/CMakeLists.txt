# A project that uses an installed tracefn. Point CMAKE_PREFIX_PATH at the installation.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(tracefn REQUIRED)
add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE tracefn::tracefn)
