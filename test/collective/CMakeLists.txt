coll_add_suite(collective SOURCES adjoints.cpp properties.cpp requests.cpp mistakes.cpp shared.cpp tuning.cpp
               RANKS 1 2 3 4 7 8 NODES aaabcc abacaba PORTABILITY TUNED)

# More than 2^31 elements for real. It needs about 14 GiB of memory.
option(COLL_LARGE_TESTS "Also run the tests labelled large" OFF)
coll_add_program(large_test EXCLUDE_FROM_ALL large.cpp)
target_link_libraries(large_test PRIVATE test_main)
foreach(transport auto mpi)
  coll_add_run(large.${transport} 2 COMMAND large_test ENVIRONMENT COLL_TRANSPORT=${transport} LABELS large)
  set_tests_properties(large.${transport} PROPERTIES TIMEOUT 900 DISABLED $<NOT:$<BOOL:${COLL_LARGE_TESTS}>>)
endforeach()
if(COLL_LARGE_TESTS)
  set_target_properties(large_test PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()
