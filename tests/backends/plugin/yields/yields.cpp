#include "markers/markers.h"

PHASEPOINT_EXPORT int sched_yield() { return phasepoint_marker(PHASEPOINT_SOURCE, "mark:yield", 0), 0; }
