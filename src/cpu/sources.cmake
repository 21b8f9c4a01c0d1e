# The CPU back end.
target_sources(upsweep PRIVATE src/cpu/backend.cpp)
