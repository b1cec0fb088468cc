# The projects that these tests configure get our compiler and libraries from this file.
set(settings "")
foreach(name CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_PREFIX_PATH CMAKE_TOOLCHAIN_FILE)
  if(${name})
    string(APPEND settings "set(${name} [[${${name}}]] CACHE STRING \"\")\n")
  endif()
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/settings.cmake "${settings}")

set(checks ASubprojectLeaksNothing)
if(TRACEFN_INSTALL AND PROJECT_IS_TOP_LEVEL)
  list(APPEND checks ConsumersRunFromTheUnpackedArchive TheDebHasEveryPartAndNamesItsDependencies)
endif()
foreach(check ${checks})
  add_test(NAME Package.${check} COMMAND ${CMAKE_COMMAND} -DCHECK=${check}
    -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DBUILD_DIR=${PROJECT_BINARY_DIR}
    -DSETTINGS=${CMAKE_CURRENT_BINARY_DIR}/settings.cmake -DGENERATOR=${CMAKE_GENERATOR}
    "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}" -DCPACK=${CMAKE_CPACK_COMMAND}
    -DLIBRARY=$<TARGET_FILE_NAME:tracefn> -DHAS_COMMAND=${TRACEFN_BUILD_TOOLS}
    -DHAS_C_API=${TRACEFN_BUILD_C_API} -P ${CMAKE_CURRENT_SOURCE_DIR}/checks.cmake)
  # Each run of cpack writes the build's list of installed files.
  set_tests_properties(Package.${check} PROPERTIES
    SKIP_REGULAR_EXPRESSION "Skipped: " RESOURCE_LOCK cpack TIMEOUT 600)
endforeach()
