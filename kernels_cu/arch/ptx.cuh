// All inline PTX is in this folder, behind small wrappers that the tests' emulator replaces.
#pragma once
#include <cstdint>

#include "barrier.cuh"
#include "compiler_hints.cuh"
#include "copy.cuh"
#include "global.cuh"
#include "limits.cuh"
#include "math.cuh"
#include "mma.cuh"
#include "warp.cuh"
#include "wgmma.cuh"
