coll_add_suite(values SOURCES elements.cpp calls.cpp receives.cpp RANKS 1 2 3 10 NODES abbb PORTABILITY)
target_compile_options(values_test PRIVATE -fstack-clash-protection)
