find_package(Threads REQUIRED)

add_library(guest_library OBJECT library.cpp)
target_link_libraries(guest_library PUBLIC coll::coll)
target_include_directories(guest_library PRIVATE ..)
set_target_properties(guest_library PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                               VISIBILITY_INLINES_HIDDEN ON)
# One unique symbol of g++'s would keep the library loaded, whatever coll does.
target_compile_options(guest_library PRIVATE -O0 -Wall -Wextra $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
foreach(library guest_first guest_second)
  add_library(${library} MODULE)
  target_link_libraries(${library} PRIVATE guest_library)
endforeach()

coll_add_test_program(guest_test libraries.cpp namespaces.cpp unreceived.cpp)
target_link_libraries(guest_test PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(guest_test guest_first guest_second)
set_property(SOURCE libraries.cpp PROPERTY COMPILE_DEFINITIONS FIRST_LIBRARY="$<TARGET_FILE:guest_first>"
                                                               SECOND_LIBRARY="$<TARGET_FILE:guest_second>")

# These two start MPI in their own ways.
coll_add_test_program(guest_fork_test fork.cpp)
coll_add_test_program(guest_threads_test threads.cpp)
target_link_libraries(guest_threads_test PRIVATE Threads::Threads)
add_dependencies(portability_tests guest_test guest_fork_test guest_threads_test)

# The cases of guest_test are chosen by the word before the colon in their names.
foreach(job passing closed_with_requests closed_with_handles closed_when_done unreceived)
  coll_add_run(guest.${job} 2 COMMAND guest_test --test-case=${job}:* LABELS suite portability sanitized)
endforeach()
coll_add_run(guest.many_unreceived 2 COMMAND guest_test --test-case=many_unreceived:* LABELS suite portability)
coll_add_run(guest.unreceived.mpi 3 COMMAND guest_test --test-case=unreceived:* ENVIRONMENT COLL_TRANSPORT=mpi
             LABELS suite)

# A child would report all of MPI's memory as leaked.
coll_add_run(guest.fork.node 2 COMMAND guest_fork_test ENVIRONMENT ASAN_OPTIONS=detect_leaks=0
             LABELS suite portability sanitized)
coll_add_run(guest.fork.mpi 2 COMMAND guest_fork_test ENVIRONMENT ASAN_OPTIONS=detect_leaks=0 COLL_TRANSPORT=mpi
             LABELS suite)

coll_add_run(guest.threads.node 2 COMMAND guest_threads_test LABELS suite portability sanitized)
coll_add_run(guest.threads.mpi 2 COMMAND guest_threads_test ENVIRONMENT COLL_TRANSPORT=mpi LABELS suite portability)
coll_add_run(guest.threads.two_per_node 3 COMMAND guest_threads_test ENVIRONMENT COLL_RANKS_PER_NODE=2 LABELS suite)

# MPI's own ways to reach another process by its number are switched off.
set(without_pids OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma UCX_TLS=self,sysv)
foreach(mode shared_proc private_proc)
  add_test(NAME guest.namespaces.${mode}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in_namespaces ${mode} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}
                   $<TARGET_FILE:guest_test> --test-case=namespaces:*)
  set_tests_properties(guest.namespaces.${mode} PROPERTIES TIMEOUT 120 PROCESSORS 2 SKIP_RETURN_CODE 77 LABELS suite
                                                           ENVIRONMENT "${coll_launch_environment};${without_pids}")
  # MPICH itself cannot start with a private /proc.
  set_tests_properties(guest.namespaces.${mode} PROPERTIES SKIP_REGULAR_EXPRESSION "Fatal error in [A-Za-z_]*Init")
endforeach()
