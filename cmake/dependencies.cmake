# Finds what the library links. The build and the installed package both include this file.
# If something is missing, `tracefn_missing` says what.
set(tracefn_missing "")

# Finds a CMake package, unless the project already has its target, as when it builds its own copy.
macro(tracefn_find_package target)
  if(NOT TARGET ${target})
    find_package(${ARGN} QUIET)
  endif()
endmacro()

# Makes the target tracefn::<name> of a library that has no CMake package on some systems.
function(tracefn_find_library name header)
  if(TARGET tracefn::${name})
    return()
  endif()
  find_path(TRACEFN_${name}_INCLUDE_DIR ${header})
  find_library(TRACEFN_${name}_LIBRARY ${name})
  if(TRACEFN_${name}_INCLUDE_DIR AND TRACEFN_${name}_LIBRARY)
    add_library(tracefn::${name} UNKNOWN IMPORTED)
    set_target_properties(tracefn::${name} PROPERTIES IMPORTED_LOCATION ${TRACEFN_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${TRACEFN_${name}_INCLUDE_DIR})
  endif()
endfunction()

# Debian's protobuf has no config file, and the module cannot link a protobuf that needs Abseil.
tracefn_find_package(protobuf::libprotobuf Protobuf CONFIG)
tracefn_find_package(protobuf::libprotobuf Protobuf MODULE)
tracefn_find_package(absl::statusor absl CONFIG)
tracefn_find_package(fmt::fmt fmt CONFIG)
tracefn_find_package(Snappy::snappy Snappy CONFIG)
tracefn_find_package(Threads::Threads Threads)
tracefn_find_library(farmhash farmhash.h)
tracefn_find_library(re2 re2/re2.h)
tracefn_find_library(utf8proc utf8proc.h)

foreach(tracefn_needed protobuf::libprotobuf absl::statusor fmt::fmt Snappy::snappy Threads::Threads
    tracefn::farmhash tracefn::re2 tracefn::utf8proc)
  if(NOT TARGET ${tracefn_needed})
    string(REGEX REPLACE "^tracefn::|::.*" "" tracefn_needed ${tracefn_needed})
    list(APPEND tracefn_missing ${tracefn_needed})
  endif()
endforeach()
if(tracefn_missing)
  list(JOIN tracefn_missing ", " tracefn_missing)
  set(tracefn_missing
    "tracefn needs the development files of ${tracefn_missing}: see its docs/installing.md.")
endif()
