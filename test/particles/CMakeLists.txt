coll_add_suite(particles SOURCES ids.cpp migration.cpp RANKS 1 3 7 NODES aab)
coll_add_device_suite(particles_device SOURCES device.cpp RANKS 2)
