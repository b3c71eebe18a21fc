coll_add_suite(halves SOURCES pairs.cpp results.cpp traffic.cpp RANKS 1 2 3 4 7 NODES abcab)
