# The plug-in in a module, which a plain host loads; and built into a host.
add_library(c_api_plugin_code OBJECT plugin/plugin.cc)
add_library(c_api_host_code OBJECT plugin/host.cc)
foreach(code c_api_plugin_code c_api_host_code)
  tracefn_configure(${code})
  target_link_libraries(${code} PRIVATE tracefn)
  set_target_properties(${code} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()

add_library(c_api_plugin MODULE $<TARGET_OBJECTS:c_api_plugin_code>)
tracefn_link_privately(c_api_plugin EXPORTS plugin_*)
add_executable(c_api_host $<TARGET_OBJECTS:c_api_host_code>)
target_link_libraries(c_api_host PRIVATE ${CMAKE_DL_LIBS})

add_executable(c_api_host_with_plugin
  $<TARGET_OBJECTS:c_api_host_code> $<TARGET_OBJECTS:c_api_plugin_code>)
tracefn_link_privately(c_api_host_with_plugin EXPORTS plugin_*)
target_link_libraries(c_api_host_with_plugin PRIVATE ${CMAKE_DL_LIBS})
# As if it were linked with libtensorflow, which would make it export the symbols that both have.
set_target_properties(c_api_host_with_plugin PROPERTIES ENABLE_EXPORTS ON)

foreach(check ExportsWhatItsHeaderDeclares AProgramPrintsWhatIsExpected
    AProgramPrintsTheSameWithLibtensorflow APluginRunsBesideLibtensorflow
    AnExecutableRunsBesideLibtensorflow)
  add_test(NAME CApi.${check} COMMAND ${CMAKE_COMMAND} -DCHECK=${check}
    -DINCLUDE_DIR=${include_root} -DWORK_DIR=${CMAKE_CURRENT_BINARY_DIR}/${check}
    -DLIBRARY=$<TARGET_FILE:tracefn_c> -DPROTOC=$<TARGET_FILE:protobuf::protoc> -DNM=${CMAKE_NM}
    -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS}
    -DHOST=$<TARGET_FILE:c_api_host> -DPLUGIN=$<TARGET_FILE:c_api_plugin>
    -DPLUGIN_SHARES=$<BOOL:$<TARGET_PROPERTY:c_api_plugin,TRACEFN_SHARED_DEPENDENCIES>>
    -DFULL_HOST=$<TARGET_FILE:c_api_host_with_plugin>
    -DFULL_HOST_SHARES=$<BOOL:$<TARGET_PROPERTY:c_api_host_with_plugin,TRACEFN_SHARED_DEPENDENCIES>>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/checks.cmake)
  set_tests_properties(CApi.${check} PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: " TIMEOUT 300)
endforeach()
