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

# SimGrid's copy of Open MPI's choices. Its pipelines for rooted calls take too long to simulate at 1,024 ranks.
set(flat_algorithms --cfg=smpi/coll-selector:ompi --cfg=smpi/reduce:binomial --cfg=smpi/bcast:binomial_tree)

# add_simulation(<part> <ranks> <platform> <ranks on each node> [<label>])
function(add_simulation part ranks platform per_node)
  math(EXPR last "${ranks} / ${per_node} - 1")
  set(hosts "")
  foreach(node RANGE ${last})
    string(APPEND hosts "node${node}:${per_node}\n")
  endforeach()
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${part}.${ranks}.hosts "${hosts}")
  add_test(NAME scale.${part}.${ranks}
           COMMAND ${COLL_SMPIRUN} -np ${ranks} -platform ${CMAKE_CURRENT_SOURCE_DIR}/${platform}
                   -hostfile ${part}.${ranks}.hosts --cfg=smpi/simulate-computation:no --cfg=smpi/test:1
                   --cfg=smpi/iprobe:1 --cfg=smpi/grow-injected-times:no
                   "$<$<STREQUAL:${part},traffic>:${flat_algorithms}>"
                   --log=root.thres:warning ./scale_simulated ${part} COMMAND_EXPAND_LISTS)
  # Ranks that the simulator stops early print no verdict.
  set_tests_properties(scale.${part}.${ranks} PROPERTIES TIMEOUT 900 PASS_REGULAR_EXPRESSION "passed at ${ranks} ranks"
                                                         LABELS "${ARGN}")
endfunction()

add_simulation(growth 256 cluster.xml 1)
add_simulation(ids 64 cluster.xml 1)
add_simulation(traffic 128 nodes.xml 8)
if(COLL_LARGE_TESTS)
  add_simulation(growth 1024 cluster.xml 1 large)
  add_simulation(ids 1024 cluster.xml 1 large)
  add_simulation(traffic 1024 nodes.xml 16 large)
endif()
