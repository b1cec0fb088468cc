# Installs the build under WORK_DIR, then builds and runs examples/consumer against that alone.
macro(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endmacro()

file(REMOVE_RECURSE ${WORK_DIR})
run(${CMAKE_COMMAND} --install ${BUILD_DIR} --prefix ${WORK_DIR}/prefix OUTPUT_QUIET)
run(${CMAKE_COMMAND} -S ${SOURCE_DIR}/examples/consumer -B ${WORK_DIR}/build -G ${GENERATOR}
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=${FLAGS} -Dtracefn_ROOT=${WORK_DIR}/prefix
    -DCMAKE_PREFIX_PATH=${PREFIX_PATH})
run(${CMAKE_COMMAND} --build ${WORK_DIR}/build)
run(${WORK_DIR}/build/consumer OUTPUT_VARIABLE printed)

if(NOT printed STREQUAL "tf.Tensor([[12.]], shape=(1, 1), dtype=float32)\n")
  message(FATAL_ERROR "The consumer printed: ${printed}")
endif()
file(REMOVE_RECURSE ${WORK_DIR})
