// The library's kernels. They never lift: a matrix that is not positive definite must fail.
#define CHOLKIT_TOP_RUNG kAccurate
#include "../api.cu"
