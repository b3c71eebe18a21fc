coll_add_suite(run_time SOURCES tensors.cpp RANKS 1 2 3 NODES aab PORTABILITY)
coll_add_device_suite(run_time_device SOURCES device.cpp RANKS 2)
