# The build with AddressSanitizer and UndefinedBehaviorSanitizer, which tools/sanitize and
# tools/fuzz share. Include it before any target is made.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR TRACEFN_PRECOMPILE)
  message(FATAL_ERROR "TRACEFN_SANITIZE needs clang, and precompiles headers by itself")
endif()

add_compile_options(-O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)
# The containers' own assertions see an index that is out of range but inside the allocation.
# The other macro is g++'s sign of the sanitizer, which clang 19 does not give.
add_compile_definitions(_GLIBCXX_ASSERTIONS __SANITIZE_ADDRESS__)

function(tracefn_instrument_library)
  get_target_property(sources tracefn SOURCES)
  # A precompiled header serves only files with its own level of optimization.
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -O1)

  # With a check around every access, the inlining that Highway forces takes minutes for one file.
  set(kernels ${sources})
  list(FILTER kernels INCLUDE REGEX /ops/simd/)
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_DEFINITIONS
    always_inline=unused flatten=unused HWY_IS_DEBUG_BUILD=1)

  # Highway's assertions need its library.
  find_library(HIGHWAY_LIBRARY hwy REQUIRED)
  target_link_libraries(tracefn PRIVATE ${HIGHWAY_LIBRARY})

  # Coverage guides the fuzzers. It would slow the inner loops and tell little about them, and only
  # parsers gain from a record of what is compared.
  list(FILTER sources EXCLUDE REGEX "/ops/simd/|\\.pb\\.cc$")
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS
    -fsanitize-coverage=inline-8bit-counters,pc-table)
  list(FILTER sources INCLUDE REGEX "/runtime/formats/|/ops/parsing/|/wav\\.cc$")
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -fsanitize-coverage=trace-cmp)
endfunction()

# This saves a quarter of the time, which keeps the build short enough for CI.
function(tracefn_precompile_sanitized)
  set(headers <algorithm> <atomic> <cmath> <complex> <functional> <map> <memory> <mutex> <optional>
    <span> <string> <unordered_map> <variant> <vector> <absl/container/inlined_vector.h>
    <absl/status/statusor.h> <fmt/core.h>)
  target_precompile_headers(tracefn PRIVATE ${headers})
  if(NOT TRACEFN_BUILD_TESTS)
    return()
  endif()
  target_precompile_headers(tracefn_test_support PRIVATE ${headers} <gmock/gmock.h>)
  get_directory_property(programs DIRECTORY tests BUILDSYSTEM_TARGETS)
  list(FILTER programs INCLUDE REGEX "_test$")
  foreach(program ${programs})
    target_precompile_headers(${program} REUSE_FROM tracefn_test_support)
  endforeach()
  set_source_files_properties(tests/tracer/x11_macros_test.cc DIRECTORY tests
    PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()

function(tracefn_adjust_programs)
  # lld would take inline functions from our archives, and with them a second copy of the schemas.
  if(TARGET c_api_test)
    set_property(TARGET c_api_test PROPERTY LINK_LIBRARIES
      tracefn_c fmt::fmt GTest::gmock GTest::gtest_main Threads::Threads)
    target_compile_features(c_api_test PRIVATE cxx_std_20)
  endif()
  # These spend their time in measuring, and in TensorFlow.
  foreach(program tracefn_benchmark interop_test)
    if(TARGET ${program})
      set_target_properties(${program} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL tracefn_adjust_programs)
cmake_language(DEFER CALL tracefn_instrument_library)
cmake_language(DEFER CALL tracefn_precompile_sanitized)
