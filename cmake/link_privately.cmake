# tracefn_link_privately(TARGET [EXPORTS PATTERN...])
#
# Links tracefn into an executable, a shared library or a module, which then exports only the
# symbols that match a pattern. So it can share a process with another protobuf, such as that of
# libtensorflow. The target's property TRACEFN_SHARED_DEPENDENCIES lists what had to stay shared.
include(CheckCXXSourceCompiles)

# Sets `result` to whether a shared library can hold the archive. Debian's are not built for that.
function(tracefn_is_position_independent archive result)
  string(MAKE_C_IDENTIFIER TRACEFN_IS_PIC_${archive} answer)
  set(CMAKE_REQUIRED_QUIET ON)
  if(NOT APPLE)
    set(CMAKE_REQUIRED_LINK_OPTIONS -shared)
    set(CMAKE_REQUIRED_LIBRARIES -Wl,--whole-archive ${archive} -Wl,--no-whole-archive)
  endif()
  check_cxx_source_compiles("int main() {}" ${answer})
  set(${result} ${${answer}} PARENT_SCOPE)
endfunction()

function(tracefn_link_privately target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" EXPORTS)
  target_link_libraries(${target} PRIVATE tracefn::tracefn)

  # These two have the same symbols in every version, so the loader would mix a shared one up with
  # another copy. An archive comes first, and leaves the shared one unneeded.
  get_target_property(target_kind ${target} TYPE)
  get_target_property(tracefn_kind tracefn::tracefn TYPE)
  set(shared)
  foreach(name protobuf re2)
    # Only the module sets Protobuf_LIBRARY. Packages with config files are linked as those say.
    if(Protobuf_LIBRARY)
      find_library(TRACEFN_${name}_ARCHIVE lib${name}.a)
    endif()
    set(usable ${TRACEFN_${name}_ARCHIVE})
    if(usable AND NOT target_kind STREQUAL EXECUTABLE)
      tracefn_is_position_independent(${TRACEFN_${name}_ARCHIVE} usable)
    endif()
    if(usable AND tracefn_kind STREQUAL STATIC_LIBRARY)
      target_link_libraries(${target} PRIVATE ${TRACEFN_${name}_ARCHIVE})
    else()
      list(APPEND shared ${name})
    endif()
  endforeach()
  set_property(TARGET ${target} PROPERTY TRACEFN_SHARED_DEPENDENCIES "${shared}")
  if(shared)
    list(JOIN shared " or " names)
    message(STATUS "${target} links no archive of ${names}: see tracefn's docs/c_api.md")
  endif()

  # Unlike --exclude-libs, a list of exports also hides the inline functions in the target's objects.
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
  if(APPLE)
    list(TRANSFORM arg_EXPORTS PREPEND _)
    list(JOIN arg_EXPORTS "\n" content)
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${exports})
  else()
    set(content "{ local: *; };")
    if(arg_EXPORTS)
      set(content "{ global: ${arg_EXPORTS}; local: *; };")
    endif()
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${exports} LINKER:--as-needed LINKER:--gc-sections)
    # After dlclose, the pool's threads and protobuf's registry would still point into the code.
    if(NOT target_kind STREQUAL EXECUTABLE)
      target_link_options(${target} PRIVATE LINKER:-z,nodelete)
    endif()
  endif()
  file(CONFIGURE OUTPUT ${exports} CONTENT "@content@\n" @ONLY)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
endfunction()
