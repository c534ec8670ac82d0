#include <hipshot/hipshot.h>

const char* hipshotVersion() { return HIPSHOT_VERSION; }
