# The controls are part of the build. Each case is a test that runs the compiler.
add_library(refusal_controls OBJECT cases.cpp)
target_link_libraries(refusal_controls PRIVATE coll::compiled)

# Reading the headers would take most of each case's time. g++ prefers the image beside a file that it is to include.
set(flags -std=c++20 -DCOLL_SEPARATE_COMPILATION -I${PROJECT_SOURCE_DIR}/include)
foreach(folder IN LISTS MPI_CXX_INCLUDE_DIRS)
  list(APPEND flags -I${folder})
endforeach()
file(CONFIGURE OUTPUT headers.hpp CONTENT "#include <coll/coll.hpp>\n")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_custom_command(OUTPUT headers.hpp.gch DEPENDS refusal_controls $<TARGET_OBJECTS:refusal_controls> VERBATIM
                     COMMAND ${CMAKE_CXX_COMPILER} ${flags} headers.hpp)
  add_custom_target(refusal_headers ALL DEPENDS headers.hpp.gch)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cases.cpp)
file(STRINGS cases.cpp cases REGEX "CASE == ")
foreach(case IN LISTS cases)
  string(REGEX MATCH "CASE == ([0-9]+) +// (.*)" case "${case}")
  add_test(NAME refusal.${CMAKE_MATCH_1}
           COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DCOMPILER_ID=${CMAKE_CXX_COMPILER_ID}
                   "-DFLAGS=${flags};-include;headers.hpp" -DCASE=${CMAKE_MATCH_1}
                   "-DPATTERN=${CMAKE_MATCH_2}" -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
endforeach()
