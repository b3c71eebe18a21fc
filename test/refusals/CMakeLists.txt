# The controls are part of the build. Each case is a test that runs the compiler.
add_library(refusal_controls OBJECT cases.cpp)
target_link_libraries(refusal_controls PRIVATE coll::compiled)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cases.cpp)
file(STRINGS cases.cpp cases REGEX "CASE == ")
foreach(case IN LISTS cases)
  string(REGEX MATCH "CASE == ([0-9]+) +// (.*)" case "${case}")
  add_test(NAME refusal.${CMAKE_MATCH_1}
           COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DCOMPILER_ID=${CMAKE_CXX_COMPILER_ID}
                   "-DINCLUDES=${PROJECT_SOURCE_DIR}/include;${MPI_CXX_INCLUDE_DIRS}" -DCASE=${CMAKE_MATCH_1}
                   "-DPATTERN=${CMAKE_MATCH_2}" -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
endforeach()
