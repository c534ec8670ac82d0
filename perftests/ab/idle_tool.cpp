// The least that rocprofiler-register takes for a tool. It accepts the tables, and changes nothing.

#include <cstdint>

extern "C" {

void* rocprofiler_configure(uint32_t, const char*, uint32_t, void*) { return nullptr; }
int rocprofiler_set_api_table(const char*, uint64_t, uint64_t, void**, uint64_t) { return 0; }
}
