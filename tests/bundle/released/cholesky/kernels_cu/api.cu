// The kernels.
#include "api.h"
#include "launch.cuh"

void factor() { launch(); }
