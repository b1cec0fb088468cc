# Precompiles the headers that nearly every file includes. The lists are short, since a header in
# them hides the lack of its #include.
set(common_headers <absl/status/statusor.h> <complex> <tracefn/runtime/core/format.h>)

target_precompile_headers(tracefn PRIVATE ${common_headers})
# A precompiled header suits only the flags that it was built with.
foreach(source IN LISTS sources generated_sources)
  get_source_file_property(own_flags ${source} COMPILE_OPTIONS)
  if(own_flags)
    set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endif()
endforeach()

if(TRACEFN_BUILD_TESTS)
  target_precompile_headers(tracefn_test_support PRIVATE ${common_headers} <gmock/gmock.h>)
  get_directory_property(test_programs DIRECTORY tests BUILDSYSTEM_TARGETS)
  list(FILTER test_programs INCLUDE REGEX "_test$")
  foreach(program ${test_programs})
    target_precompile_headers(${program} REUSE_FROM tracefn_test_support)
  endforeach()
  # This one checks what the public headers include.
  set_source_files_properties(tests/tracer/x11_macros_test.cc DIRECTORY tests
    PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
