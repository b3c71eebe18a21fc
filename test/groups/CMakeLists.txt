coll_add_suite(groups SOURCES subgroups.cpp callbacks.cpp RANKS 1 3 NODES aabb PORTABILITY)
coll_add_run(groups.2.progress_thread 2 COMMAND groups_test ENVIRONMENT COLL_PROGRESS=thread
             LABELS suite portability sanitized)
coll_add_run(groups.2.aborting 2 COMMAND groups_test
             ENVIRONMENT COLL_PROGRESS=thread COLL_TRANSPORT=mpi COLL_TIMEOUT=200 COLL_ON_TIMEOUT=abort
             LABELS suite portability sanitized)

coll_add_program(aborts aborts.cpp)
target_compile_options(aborts PRIVATE -O0)
target_link_libraries(aborts PRIVATE coll::compiled)
add_dependencies(suites aborts)

# add_abort(<name> <scenario> <ranks> <pattern> [<name=value>...]): the job must fail, and print that as its cause.
# No rank may get as far as to print "caught".
function(add_abort name scenario ranks pattern)
  add_test(NAME abort.${name}
           COMMAND ${CMAKE_COMMAND} "-DLAUNCH=${MPIEXEC_EXECUTABLE};${MPIEXEC_NUMPROC_FLAG};${ranks};$<TARGET_FILE:aborts>;${scenario}"
                   -DLOG=${CMAKE_CURRENT_BINARY_DIR}/${name}.log -DSUCCEEDS=NO "-DPATTERN=^coll: ${pattern}[^\n]* ending the job\n(coll: [^\n]*\n)*([^c]|$)"
                   -P ${PROJECT_SOURCE_DIR}/test/jobs/check.cmake)
  set_tests_properties(abort.${name} PROPERTIES TIMEOUT 120 PROCESSORS ${ranks} LABELS suite
                                                ENVIRONMENT "${coll_launch_environment};ASAN_OPTIONS=detect_leaks=0;${ARGN}")
endfunction()

set(late "at [^\n]*aborts.cpp:[0-9]+: timed out after 0.5 s, waiting for")
add_abort(short short 3 "allreduce ${late} rank 2. the last call of rank 2 was barrier")
add_abort(short_in_mpi short 2 "allreduce ${late} the other ranks" COLL_TRANSPORT=mpi)
add_abort(long_in_mpi long 2 "allreduce ${late} the other ranks" COLL_TRANSPORT=mpi COLL_PROGRESS=thread)
add_abort(two_levels long 4 "allreduce at [^\n]* waiting for rank 3" COLL_RANKS_PER_NODE=2)
add_abort(dropped dropped 2 "iallreduce ${late} the other ranks" COLL_TRANSPORT=mpi)
add_abort(unattended unattended 2 "iallreduce ${late} rank 1" COLL_PROGRESS=thread)
add_abort(unattended_in_two_levels unattended 3 "iallreduce at [^\n]* waiting for rank 2" COLL_PROGRESS=thread
          COLL_RANKS_PER_NODE=1)
add_abort(unattended_receive unattended_receive 2 "irecv ${late} a message from rank 1 with tag 4" COLL_PROGRESS=thread)
add_abort(send send 2 "send ${late} rank 1 to receive the message")
add_abort(plan plan 2 "graph_exchange ${late} rank 1 in run 1 of the plan")
add_abort(making making 2 "communicator ${late} the other ranks")
