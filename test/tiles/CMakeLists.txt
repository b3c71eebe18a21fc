coll_add_suite(tiles SOURCES grids.cpp redistribution.cpp RANKS 1 3 6 NODES aaabbc)

coll_add_device_suite(tiles_device SOURCES device.cpp RANKS 4)
