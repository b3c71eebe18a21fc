coll_add_suite(interleavings SOURCES interleavings.cpp RANKS 2 3 5 NODES abaa)
find_package(Threads REQUIRED)
target_link_libraries(interleavings_test PRIVATE Threads::Threads)

# The cases choose their own transports and nodes.
coll_add_test_program(orderings_test orderings.cpp)
coll_add_run(orderings.2 2 COMMAND orderings_test LABELS suite)
coll_add_run(orderings.3.full_checks 3 COMMAND orderings_test ENVIRONMENT COLL_CHECKS=full LABELS suite)
coll_add_run(orderings.4 4 COMMAND orderings_test LABELS suite sanitized)

# MPICH never yields, so there no run has more ranks than a small machine has cores.
add_dependencies(portability_tests interleavings_test orderings_test)
set_property(TEST interleavings.2.node interleavings.2.mpi orderings.2 APPEND PROPERTY LABELS portability)
