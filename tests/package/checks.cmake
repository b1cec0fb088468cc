# The tests of how another project gets tracefn. CHECK names one.
cmake_minimum_required(VERSION 3.22)
set(here ${CMAKE_CURRENT_LIST_DIR})

macro(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endmacro()

function(expect_match text pattern)
  if(NOT text MATCHES "${pattern}")
    message(FATAL_ERROR "Nothing matches '${pattern}' in: ${text}")
  endif()
endfunction()

# Configures a copy of a project, in the folder of its name.
function(configure project)
  cmake_path(GET project FILENAME name)
  file(COPY ${project} DESTINATION ${work})
  run(${CMAKE_COMMAND} -S ${work}/${name} -B ${work}/${name}/build -G ${GENERATOR} -C ${SETTINGS}
      ${ARGN})
endfunction()

function(pack generator pattern result)
  run(${CPACK} --config ${BUILD_DIR}/CPackConfig.cmake -G ${generator} -B ${work})
  file(GLOB package ${work}/${pattern})
  set(${result} ${package} PARENT_SCOPE)
endfunction()

function(ASubprojectLeaksNothing)
  set(build ${work}/consumer/build)
  # Given a folder, FetchContent does no more than add_subdirectory.
  configure(${SOURCE_DIR}/examples/consumer -DTRACEFN_GIT_URL=unused
    -DFETCHCONTENT_SOURCE_DIR_TRACEFN=${SOURCE_DIR} -DCMAKE_BUILD_TYPE=
    -DCMAKE_CXX_FLAGS=-ffast-math -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
  run(${CMAKE_COMMAND} -DBUILD_DIR=${build} -P ${here}/check_commands.cmake)

  file(STRINGS ${build}/CMakeCache.txt build_type REGEX "^CMAKE_BUILD_TYPE:")
  expect_match("${build_type}" "=$")
  run(${CMAKE_COMMAND} --install ${build} --prefix ${work}/prefix)
  file(GLOB_RECURSE leaked ${work}/prefix/* ${build}/CPack* ${build}/CTest*)
  expect_match("${leaked}" "^$")
endfunction()

function(ConsumersRunFromTheUnpackedArchive)
  pack(TGZ *.tar.gz archive)
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${work}/unpacked)
  file(GLOB prefix ${work}/unpacked/*)

  file(GLOB_RECURSE cmake_files ${prefix}/*.cmake)
  foreach(cmake_file ${cmake_files})
    file(READ ${cmake_file} content)
    string(FIND "${content}" "${SOURCE_DIR}/" position)
    if(NOT position EQUAL -1)
      message(FATAL_ERROR "${cmake_file} names the checkout")
    endif()
  endforeach()

  configure(${SOURCE_DIR}/examples/consumer -Dtracefn_ROOT=${prefix})
  run(${CMAKE_COMMAND} --build ${work}/consumer/build)
  run(${EMULATOR} ${work}/consumer/build/consumer OUTPUT_FILE ${work}/printed.txt)
  run(diff -u ${here}/expected.txt ${work}/printed.txt)

  if(HAS_COMMAND)
    run(${EMULATOR} ${prefix}/bin/tracefn ops OUTPUT_VARIABLE printed)
    expect_match("${printed}" "\nMatMul")
  endif()
  if(HAS_C_API)
    configure(${here}/parts -Dtracefn_ROOT=${prefix})
    run(${CMAKE_COMMAND} --build ${work}/parts/build)
    run(${EMULATOR} ${work}/parts/build/host OUTPUT_VARIABLE printed)
    expect_match("${printed}" "^Tanh\n$")
    run(${EMULATOR} ${work}/parts/build/version OUTPUT_VARIABLE printed)
    expect_match("${printed}" "^[0-9.]+-tracefn\n$")
  endif()

  # A project for which tracefn is optional goes on without it.
  file(WRITE ${work}/source/optional/CMakeLists.txt [[
    cmake_minimum_required(VERSION 3.22)
    project(optional LANGUAGES CXX)
    find_package(tracefn QUIET)
    file(WRITE ${PROJECT_BINARY_DIR}/found.txt "${tracefn_FOUND}: ${tracefn_NOT_FOUND_MESSAGE}")
  ]])
  configure(${work}/source/optional -Dtracefn_ROOT=${prefix} -DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON)
  file(READ ${work}/optional/build/found.txt found)
  expect_match("${found}" "^(0|FALSE): tracefn needs the development files of fmt:")
endfunction()

function(TheDebHasEveryPartAndNamesItsDependencies)
  file(STRINGS ${BUILD_DIR}/CPackConfig.cmake generators REGEX "CPACK_GENERATOR .*DEB")
  if(NOT generators)
    message("Skipped: a .deb takes dpkg-dev, and a build against the system's libraries")
    return()
  endif()
  pack(DEB *.deb package)
  run(dpkg-deb --contents ${package} OUTPUT_VARIABLE contents)
  run(dpkg-deb --field ${package} Depends OUTPUT_VARIABLE depends)

  set(files include/tracefn/tracefn.h include/tracefn/proto/graph.pb.h "lib[^ ]*/${LIBRARY}"
    "lib[^ ]*/cmake/tracefn/tracefnConfig.cmake")
  if(EXISTS /usr/share/doc/libprotobuf-dev/copyright)
    list(APPEND files share/doc/tracefn/notices/protobuf.txt)
  endif()
  set(packages libabsl-dev libfmt-dev libprotobuf-dev)
  if(HAS_COMMAND)
    list(APPEND files bin/tracefn)
    list(APPEND packages "libc6 \\(>=")
  endif()
  if(HAS_C_API)
    list(APPEND files "lib[^ ]*/libtracefn_c.so.0" include/tracefn/c_api/compat/tensorflow/c/c_api.h)
    list(APPEND packages "libstdc\\+\\+6 \\(>=")
  endif()
  foreach(file ${files})
    expect_match("${contents}" " root/root [^\n]* \\./usr/${file}[ \n]")
  endforeach()
  foreach(name ${packages})
    expect_match("${depends}" "${name}")
  endforeach()
  # Each is a real package, since this machine has it.
  string(REGEX REPLACE " *\\([^)]*\\)|\\|[^,]*|\n" "" depends "${depends}")
  string(REGEX REPLACE " *, *" ";" depends "${depends}")
  run(dpkg-query --status ${depends} OUTPUT_QUIET)
endfunction()

# An empty folder outside the checkout, which a failure leaves to be looked at.
run(mktemp -d OUTPUT_VARIABLE work OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_language(CALL ${CHECK})
file(REMOVE_RECURSE ${work})
