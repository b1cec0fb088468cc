find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Optimizing tests would triple their build time, and the library does their heavy work.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(tracefn_test_support STATIC ${support_sources})
tracefn_configure(tracefn_test_support)
target_link_libraries(tracefn_test_support PUBLIC tracefn_internal GTest::gmock GTest::gtest_main)

# One program for each folder of tests: those in ops/array make ops_array_test.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cc)
if(NOT TRACEFN_BUILD_TOOLS)
  list(FILTER test_sources EXCLUDE REGEX "^tools/")
endif()
if(NOT TRACEFN_BUILD_C_API)
  list(FILTER test_sources EXCLUDE REGEX "^c_api/")
endif()
foreach(source ${test_sources})
  cmake_path(GET source PARENT_PATH folder)
  string(REPLACE "/" "_" target ${folder}_test)
  if(NOT TARGET ${target})
    add_executable(${target})
    tracefn_configure(${target})
    target_link_libraries(${target} PRIVATE tracefn_test_support)
    # Tests find their fixtures from this folder.
    gtest_discover_tests(${target} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
  endif()
  target_sources(${target} PRIVATE ${source})
endforeach()

# Only the sanitized build has libFuzzer to link with fuzz/main.cc.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cc)
list(FILTER fuzz_sources EXCLUDE REGEX "(/main|_test)\\.cc$")
add_library(tracefn_fuzz_targets STATIC ${fuzz_sources})
add_library(tracefn_fuzz_main OBJECT fuzz/main.cc)
tracefn_configure(tracefn_fuzz_targets)
tracefn_configure(tracefn_fuzz_main)
target_link_libraries(tracefn_fuzz_targets PUBLIC tracefn_internal Snappy::snappy)
target_link_libraries(tracefn_fuzz_main PUBLIC tracefn_fuzz_targets)
target_link_libraries(fuzz_test PRIVATE tracefn_fuzz_targets)
if(TRACEFN_SANITIZE)
  add_executable(tracefn_fuzz)
  tracefn_configure(tracefn_fuzz)
  target_link_libraries(tracefn_fuzz PRIVATE tracefn_fuzz_main)
  target_link_options(tracefn_fuzz PRIVATE -fsanitize=fuzzer)
  # Mutating a graph must not take longer than running it.
  target_compile_options(tracefn_fuzz_targets PRIVATE -O1 -fno-sanitize=all)
endif()

# These tests run the command itself.
if(TRACEFN_BUILD_TOOLS)
  set(command $<TARGET_FILE:tracefn_command>)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    file(GENERATE OUTPUT emulated_tracefn
      CONTENT "#!/bin/sh\nexec '${emulator}' '${command}' \"$@\"\n"
      FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(command ${CMAKE_CURRENT_BINARY_DIR}/emulated_tracefn)
  endif()
  add_dependencies(tools_command_test tracefn_command)
  target_compile_definitions(tools_command_test PRIVATE TRACEFN_COMMAND="${command}")
endif()

# One program writes the code of some graphs, and the test compiles that.
add_executable(tracer_inspect_write_code tracer/inspect/code/write_code.cc)
tracefn_configure(tracer_inspect_write_code)
target_link_libraries(tracer_inspect_write_code PRIVATE tracefn)
set(written_code ${CMAKE_CURRENT_BINARY_DIR}/written_code.inc)
add_custom_command(OUTPUT ${written_code} COMMAND tracer_inspect_write_code ${written_code}
  DEPENDS tracer_inspect_write_code WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
target_sources(tracer_inspect_code_test PRIVATE ${written_code})
target_include_directories(tracer_inspect_code_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(TRACEFN_BUILD_C_API)
  target_link_libraries(c_api_test PRIVATE tracefn_c)
  # These tests read ELF files and steer the loader.
  if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CMAKE_CROSSCOMPILING AND NOT TRACEFN_SANITIZE)
    add_subdirectory(c_api)
  endif()
endif()

add_subdirectory(package)

if(TRACEFN_BUILD_TOOLS)
  add_test(NAME Demo.ShowsACacheHitAndPruning COMMAND tracefn_demo)
  set_tests_properties(Demo.ShowsACacheHitAndPruning PROPERTIES PASS_REGULAR_EXPRESSION
    "op: \"Softmax\".* 1 trace\n.* 2 traces.* is not in .*traced: tf.Tensor..0.*times as fast")
  add_test(NAME Example.TrainsSavesReloadsAndPredicts
    COMMAND tracefn_train ${CMAKE_CURRENT_BINARY_DIR}/spirals)
  set_tests_properties(Example.TrainsSavesReloadsAndPredicts PROPERTIES PASS_REGULAR_EXPRESSION
    "step 2000/2000 .* took 1 trace\n.*the loaded model gets (99|100)\\.[0-9]% ")
  add_test(NAME Example.ScoresSentencesInOneTrace COMMAND tracefn_sentences)
  set_tests_properties(Example.ScoresSentencesInOneTrace PROPERTIES PASS_REGULAR_EXPRESSION
    "0.[89][0-9] great\n0.[0-4][0-9] A slow.*\n0.[89][0-9] a great.*\n1 trace")
  add_test(NAME Example.FiltersAudioBlockByBlock COMMAND tracefn_audio)
  set_tests_properties(Example.FiltersAudioBlockByBlock PROPERTIES PASS_REGULAR_EXPRESSION
    "0 failed\n.*the blocks join without a seam")
  add_test(NAME Example.ServesFromManyThreads
    COMMAND tracefn_server ${CMAKE_CURRENT_BINARY_DIR}/brightest)
  set_tests_properties(Example.ServesFromManyThreads PROPERTIES PASS_REGULAR_EXPRESSION
    "396 right, 0 wrong, 4 refused, with 1 trace\n")
  get_target_property(stands_alone tracefn_command TRACEFN_STANDS_ALONE)
  if(stands_alone AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME Command.NeedsOnlyTheCLibrary COMMAND ldd $<TARGET_FILE:tracefn_command>)
    set_tests_properties(Command.NeedsOnlyTheCLibrary PROPERTIES
      FAIL_REGULAR_EXPRESSION "lib(absl|farmhash|fmt|protobuf|re2|snappy|stdc|utf8proc)")
  endif()
  add_test(NAME Docs.ListTheSupportedOps
    COMMAND ${PROJECT_SOURCE_DIR}/tools/update_ops_doc --check ${command})
endif()
