# Checks the compile commands of examples/consumer, configured in BUILD_DIR with tracefn as a
# subproject and with no build type.
cmake_minimum_required(VERSION 3.22)

file(STRINGS ${BUILD_DIR}/compile_commands.json commands REGEX "\"command\":")
set(theirs ${commands})
list(FILTER theirs INCLUDE REGEX "CMakeFiles/consumer\\.dir/")
if(NOT theirs OR theirs MATCHES " -(O|W|f[^f]|ff[^a]|DNDEBUG)")
  message(FATAL_ERROR "Our flags reach the consumer: ${theirs}")
endif()

list(REMOVE_ITEM commands ${theirs})
if(NOT commands)
  message(FATAL_ERROR "The library is not built")
endif()
foreach(command ${commands})
  if(NOT command MATCHES "CMakeFiles/tracefn\\.dir/")
    message(FATAL_ERROR "More than the library is built: ${command}")
  elseif(NOT command MATCHES " -O2 .* -fno-fast-math " OR command MATCHES " -Werror")
    message(FATAL_ERROR "The library has the wrong flags: ${command}")
  endif()
endforeach()
