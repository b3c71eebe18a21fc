coll_add_program(scale_test main.cpp tally.cpp)
target_compile_options(scale_test PRIVATE -O0)
target_link_libraries(scale_test PRIVATE coll::compiled)
coll_add_run(scale.overhead 4 COMMAND scale_test overhead ENVIRONMENT COLL_CHECKS=standard)

find_program(COLL_SMPICXX smpicxx)
find_program(COLL_SMPIRUN smpirun)
if(NOT COLL_SMPICXX OR NOT COLL_SMPIRUN)
  add_test(NAME scale.growth COMMAND sh -c "echo 'there is no SimGrid; install libsimgrid-dev'; exit 77")
  set_tests_properties(scale.growth PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# SimGrid loads a copy of the program for each rank, so it is kept small, and must share no variable with the others.
file(GLOB sources *.cpp)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.hpp ${PROJECT_SOURCE_DIR}/include/*pp)
add_custom_command(
  OUTPUT scale_simulated DEPENDS ${sources} ${headers} VERBATIM
  COMMAND ${COLL_SMPICXX} -std=c++20 -DSMPI_NO_OVERRIDE_MALLOC -include ${CMAKE_CURRENT_SOURCE_DIR}/simgrid.hpp
          -fno-gnu-unique -fvisibility-inlines-hidden -ffunction-sections -Wl,--gc-sections -s
          -I${PROJECT_SOURCE_DIR}/include ${sources} -o scale_simulated)
add_custom_target(scale_simulation ALL DEPENDS scale_simulated)

function(add_simulation ranks)
  add_test(NAME scale.growth.${ranks}
           COMMAND ${COLL_SMPIRUN} -np ${ranks} -platform ${CMAKE_CURRENT_SOURCE_DIR}/cluster.xml
                   --cfg=smpi/simulate-computation:no --cfg=smpi/test:1 --cfg=smpi/iprobe:1 --log=root.thres:warning
                   ./scale_simulated growth)
  # Ranks that the simulator stops early print no verdict.
  set_tests_properties(scale.growth.${ranks} PROPERTIES TIMEOUT 240 PASS_REGULAR_EXPRESSION "passed at ${ranks} ranks"
                                                        LABELS "${ARGN}")
endfunction()

add_simulation(256)
if(COLL_LARGE_TESTS)
  add_simulation(1024 large)
endif()
