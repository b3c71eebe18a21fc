coll_add_suite(array SOURCES arrays.cpp exact.cpp properties.cpp RANKS 1 2 3 4 8 NODES aabab PORTABILITY)
coll_add_device_suite(device_array SOURCES device.cpp RANKS 1 2 3 4 8)
