// What one thread block may use, and how the tile kernel spends it.
#pragma once

namespace card {

constexpr int kRegisters = 64 * 1024;
constexpr int kThreads = 1024;
constexpr int kNamedBarriers = 16;
constexpr int kWarpgroup = 4;  // The warps that change their count of registers together.

#ifdef CHOLKIT_SM80
// Cards with sm_80's instructions, and 163 or 99 KiB. Their warps cannot pass registers on, so the
// tiles are small enough for all eight to have the most. The stages take what memory is left.
constexpr int kSharedBytes = CHOLKIT_SHARED_KIB * 1024, kBlocksAtOnce = 16;
constexpr int kTileStrips = 4, kStages = CHOLKIT_SHARED_KIB >= 163 ? 8 : 4;
constexpr int kConsumerRegisters = 255, kOtherRegisters = 255;
#else
// Hopper and data-centre Blackwell.
constexpr int kSharedBytes = 227 * 1024, kBlocksAtOnce = 32;
constexpr int kTileStrips = 8, kStages = 4;
constexpr int kConsumerRegisters = 224, kOtherRegisters = 56;
#endif

}  // namespace card
