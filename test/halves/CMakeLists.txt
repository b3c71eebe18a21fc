coll_add_suite(halves SOURCES pairs.cpp results.cpp traffic.cpp RANKS 1 2 3 7 NODES abcab)
