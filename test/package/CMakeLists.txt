function(add_package_test how program)
  add_test(NAME package.${how}
           COMMAND ${CMAKE_COMMAND} -DHOW=${how} -DPROGRAM=${program} -DVERSION=${PROJECT_VERSION}
                   -DSOURCE=${PROJECT_SOURCE_DIR} -DBINARY=${PROJECT_BINARY_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${how}
                   -DGENERATOR=${CMAKE_GENERATOR} -DCPACK=${CMAKE_CPACK_COMMAND}
                   -DMPICXX=${MPI_CXX_COMPILER} -DMPIEXEC=${MPIEXEC_EXECUTABLE}
                   "-DADAPTERS=$<TARGET_NAME_IF_EXISTS:coll::boost> $<TARGET_NAME_IF_EXISTS:coll::device> $<TARGET_NAME_IF_EXISTS:coll::nccl>"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
  set_tests_properties(package.${how} PROPERTIES TIMEOUT 240 ENVIRONMENT "${coll_launch_environment}")
endfunction()

add_package_test(include ${PROJECT_SOURCE_DIR}/examples/kmeans.cpp)
add_package_test(fetch ${CMAKE_CURRENT_SOURCE_DIR}/wave.cpp)
add_package_test(install ${PROJECT_SOURCE_DIR}/examples/kmeans.cpp)
add_package_test(separate ${CMAKE_CURRENT_SOURCE_DIR}/wave.cpp)
add_package_test(pkg_config ${CMAKE_CURRENT_SOURCE_DIR}/wave.cpp)

# So that the linter knows how to read it.
coll_add_program(wave EXCLUDE_FROM_ALL wave.cpp)

# As far as Linux can stand in for another system.
coll_add_program(elsewhere elsewhere.cpp)
target_compile_options(elsewhere PRIVATE -O0 -Werror)
coll_add_run(package.elsewhere 3 COMMAND elsewhere)

# A file that calls nothing compiles no function of coll's, but those that pin its module.
file(CONFIGURE OUTPUT no_call.cpp CONTENT "#include <coll/coll.hpp>\n")
add_library(no_call OBJECT ${CMAKE_CURRENT_BINARY_DIR}/no_call.cpp)
target_link_libraries(no_call PRIVATE coll::coll)
add_test(NAME package.no_call
         COMMAND sh -ec "$0 --demangle $1 >no_call.names; ! grep ' W .*coll::' no_call.names | grep -v ::pin_"
                 ${CMAKE_NM} $<TARGET_OBJECTS:no_call>)
