// What one thread block may use on Hopper and on data-centre Blackwell.
#pragma once

namespace limits {

constexpr int kSharedBytes = 227 * 1024;
constexpr int kRegisters = 64 * 1024;
constexpr int kThreads = 1024;
constexpr int kNamedBarriers = 16;
constexpr int kWarpgroup = 4;  // The warps that change their count of registers together.

}  // namespace limits
