// All inline PTX is in this folder, behind small wrappers that the tests' emulator replaces.
#pragma once
#include <cstdint>

#include "barrier.cuh"
#include "card.cuh"
#include "compiler_hints.cuh"
#include "copy.cuh"
#include "global.cuh"
#include "math.cuh"
#include "mma.cuh"
#include "warp.cuh"
#include "wgmma.cuh"
#ifdef CHOLKIT_SM80
#include "sm80.cuh"
#else
#include "sm90.cuh"
#endif
