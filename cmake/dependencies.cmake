# Finds what the library links. The build and the installed package both include this file.

# Debian's protobuf has no config file, and the module cannot link a protobuf that needs Abseil.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(absl CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(Snappy CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Makes the target tracefn::<name> of a library that has no CMake package on some systems.
function(tracefn_find_library name header)
  if(NOT TARGET tracefn::${name})
    find_path(TRACEFN_${name}_INCLUDE_DIR ${header} REQUIRED)
    find_library(TRACEFN_${name}_LIBRARY ${name} REQUIRED)
    add_library(tracefn::${name} UNKNOWN IMPORTED)
    set_target_properties(tracefn::${name} PROPERTIES IMPORTED_LOCATION ${TRACEFN_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${TRACEFN_${name}_INCLUDE_DIR})
  endif()
endfunction()
tracefn_find_library(farmhash farmhash.h)
tracefn_find_library(re2 re2/re2.h)
tracefn_find_library(utf8proc utf8proc.h)
