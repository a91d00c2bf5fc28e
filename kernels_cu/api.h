// What Python calls in the leaderboard's module.
#pragma once
#include "potrf/tile/api.h"

int largest_resident();

void factor_resident(int device, Address queue, Address input, Address output, int batch, int n);

// The same by a look-ahead kernel, if its size and its alignment allow.
void factor_lookahead(int device, Address queue, Address input, Address output, int batch, int n);
