coll_add_suite(exchange SOURCES fields.cpp groups.cpp runs.cpp RANKS 1 2 3 4 6 NODES aaaabbc)

# A 3 x 3 x 3 grid, whose middle rank has 26 peers: some on its node and some not.
coll_add_run(exchange.27.cube 27 COMMAND exchange_test "--test-case=cube:*" ENVIRONMENT COLL_RANKS_PER_NODE=9)

# MPICH never yields its core, so more ranks than two take minutes.
add_dependencies(portability_tests exchange_test)
set_property(TEST exchange.2.node exchange.2.mpi APPEND PROPERTY LABELS portability)

coll_add_device_suite(exchange_device SOURCES device.cpp RANKS 1 2 4)
