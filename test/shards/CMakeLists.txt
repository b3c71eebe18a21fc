coll_add_suite(shards SOURCES host.cpp RANKS 1 2 3 4 NODES aaba PORTABILITY TUNED)

# The same trials on every path that keeps data on a device, and with staging.
if(TARGET device_cases)
  target_sources(device_cases PRIVATE device.cpp)
endif()
