coll_add_suite(core SOURCES communicator.cpp messages.cpp neighbors.cpp reductions.cpp RANKS 1 2 3 4 7 8
               NODES aaabb PORTABILITY TUNED)
