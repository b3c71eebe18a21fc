# `./dev soak` makes these runs long.
coll_add_suite(soak SOURCES soak.cpp RANKS 2 3 5 NODES abbbcc abab)
add_dependencies(portability_tests soak_test)
set_property(TEST soak.2.node soak.2.mpi APPEND PROPERTY LABELS portability)
get_directory_property(runs TESTS)
set_tests_properties(${runs} PROPERTIES TIMEOUT 900)
