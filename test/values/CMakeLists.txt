coll_add_suite(values SOURCES elements.cpp calls.cpp receives.cpp RANKS 1 2 3 10 PORTABILITY)
target_compile_options(values_test PRIVATE -fstack-clash-protection)
