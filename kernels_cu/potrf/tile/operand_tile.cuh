// Finished tiles, in the forms in which later tasks and later panels read them.
#pragma once
#include "../../common/triangle.cuh"
#include "schedule.cuh"

namespace dataflow {

// The unit that is copied and multiplied: a rounded tile, or half of the columns of a split one.
template <class Operand>
struct Slice {
  static constexpr int kWidth = kStrips / Operand::kParts;
  Packed<Operand> at[kWidth][kStrips];
};
static_assert(sizeof(Slice<Rounded>) == sizeof(Slice<Split>), "so that one stage serves both");

// A factored tile on the diagonal: all that a trsm against it needs.
template <class Operand>
struct DiagonalTile : Triangle<kStrips, Operand> {
  Packed<Split> inverses[kStrips], factors[kStrips];  // Of its pivots.

  struct Pivot {
    const Packed<Split>& inverse;
    const Packed<Split>& factor;

    __device__ Split inverse_halves() const { return inverse.right(); }
    __device__ Split factor_halves() const { return factor.right(); }
  };

  __device__ Pivot pivot(int k) const { return {inverses[k], factors[k]}; }
};

template <class Operand>
union OperandTile {
  Slice<Operand> slices[Operand::kParts];
  DiagonalTile<Operand> diagonal;

  __device__ Packed<Operand>& at(int strip, int k) {
    return slices[k / Slice<Operand>::kWidth].at[k % Slice<Operand>::kWidth][strip];
  }
};

// Memory that serves every rung in turn.
template <template <class> class Form>
union alignas(128) AnyRung {
  Form<Rounded> rounded;
  Form<Split> split;

  template <class Operand>
  __device__ Form<Operand>& as() {
    return reinterpret_cast<Form<Operand>&>(*this);
  }
};
static_assert(sizeof(AnyRung<OperandTile>) == kTile * kTile * sizeof(float),
              "the documented size of the workspace relies on this");

// Row-major copies of a wide panel's scaled halves, for the product that updates later panels.
struct SavedOperands {
  uint16_t* halves;  // [batch][parts][rows][columns]; null if nobody will read them.
  float* unscale;    // [batch][rows]: what turns a scaled row back into a row of L.
  int rows, columns;

  // Four entries of a row, as `parts` halves each.
  __device__ __forceinline__ void store(int matrix, int parts, int row, int column, float4 quad,
                                        float row_unscale) const {
    Fragment block = {};
    block.set_quad(0, quad);
    const Split operand = split(block);
    for (int part = 0; part < Split::kParts; ++part) {
      const auto& words = operand.parts[part].words;
      uint16_t* to = halves + ((int64_t(matrix) * parts + part) * rows + row) * columns + column;
      if (part < parts) *reinterpret_cast<uint2*>(to) = {words[0], words[2]};
    }
    if (column == 0) unscale[matrix * rows + row] = row_unscale;
  }
};

}  // namespace dataflow
