# Links the command with archives, where the system has them all. It is then one file that needs
# only the C library, and starts in half the time: some forty shared libraries are not loaded.
include(CheckLinkerFlag)

function(tracefn_stand_alone target)
  # Only the module sets Protobuf_LIBRARY. A protobuf with a config file needs more than is listed here.
  if(NOT Protobuf_LIBRARY OR BUILD_SHARED_LIBS OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux
     OR NOT CMAKE_BUILD_TYPE STREQUAL Release OR CMAKE_CXX_FLAGS MATCHES sanitize)
    return()
  endif()
  foreach(name protobuf re2 snappy farmhash utf8proc absl_status)
    find_library(TRACEFN_${name}_ARCHIVE lib${name}.a)
    if(NOT TRACEFN_${name}_ARCHIVE)
      return()
    endif()
    list(APPEND archives ${TRACEFN_${name}_ARCHIVE})
  endforeach()
  cmake_path(GET TRACEFN_absl_status_ARCHIVE PARENT_PATH folder)
  file(GLOB abseil_archives ${folder}/libabsl_*.a)

  # The archives come first, and leave the shared libraries unneeded.
  target_link_libraries(${target} PRIVATE
    tracefn -Wl,--start-group ${archives} ${abseil_archives} -Wl,--end-group)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -s)
  target_compile_definitions(${target} PRIVATE TRACEFN_STANDS_ALONE)
  check_linker_flag(CXX LINKER:-z,pack-relative-relocs,--fatal-warnings TRACEFN_PACKS_RELOCATIONS)
  if(TRACEFN_PACKS_RELOCATIONS)
    target_link_options(${target} PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
  set_property(TARGET ${target} PROPERTY TRACEFN_STANDS_ALONE ON)
endfunction()
