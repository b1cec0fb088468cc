include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/tracefnTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/link_privately.cmake")
