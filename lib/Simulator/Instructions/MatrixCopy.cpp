//===- MatrixCopy.cpp - ldmatrix and stmatrix -----------------------------===//
//
// Lane 8i + r gives the address of row r of 8x8 matrix i. In its register i,
// lane 4g + t holds elements 2t and 2t + 1 of row g or, when transposed, of
// column g.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Decoder.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

namespace {
using Matrix8x8 = std::array<std::array<uint16_t, 8>, 8>;
} // namespace

static void transposeMatrix(Matrix8x8 &matrix) {
  for (size_t row = 0; row < 8; ++row)
    for (size_t column = 0; column < row; ++column)
      std::swap(matrix[row][column], matrix[column][row]);
}

/// The two elements that a lane holds.
static uint16_t *getLanePair(Matrix8x8 &matrix, size_t lane) {
  return &matrix[lane / 4][lane % 4 * 2];
}

static Span getRowSpan(Thread &lane, Operand<uint64_t> address) {
  return {lane.getSharedOffset(address(lane), kChunkBytes), kChunkBytes};
}

template <typename OpTy>
static bool isM8N8B16(OpTy op) {
  return op.getShape().getM() == 8 && op.getShape().getN() == 8 &&
         op.getEltType() == NVVM::LdStMatrixEltType::B16;
}

static Behavior decodeLoadMatrix(NVVM::LdMatrixOp op, Decoder &decoder) {
  if (!isM8N8B16(op))
    return decoder.refuse("only m8n8 of b16 is modeled");
  auto address = decoder.readAddress(op.getPtr());
  size_t count = op.getNum();
  bool isTransposed = op.getLayout() == NVVM::MMALayout::col;
  return [=](Thread &thread) {
    thread.convergeWarp([&] {
      MutableArrayRef<Thread> lanes = thread.warp->lanes;
      for (size_t index = 0; index < count; ++index) {
        Matrix8x8 matrix;
        for (size_t row = 0; row < 8; ++row) {
          Thread &lane = lanes[index * 8 + row];
          std::memcpy(matrix[row].data(),
                      lane.block->shared.read(lane, getRowSpan(lane, address)),
                      kChunkBytes);
        }
        if (isTransposed)
          transposeMatrix(matrix);
        for (size_t lane = 0; lane < kWarpLanes; ++lane) {
          uint32_t word;
          std::memcpy(&word, getLanePair(matrix, lane), sizeof(word));
          lanes[lane].setResult(word, index);
        }
      }
    });
  };
}

static Behavior decodeStoreMatrix(NVVM::StMatrixOp op, Decoder &decoder) {
  if (!isM8N8B16(op))
    return decoder.refuse("only m8n8 of b16 is modeled");
  auto address = decoder.readAddress(op.getPtr());
  uint32_t sources = decoder.pass(op.getSources());
  size_t count = op.getSources().size();
  bool isTransposed = op.getLayout() == NVVM::MMALayout::col;
  return [=](Thread &thread) {
    thread.convergeWarp([&] {
      MutableArrayRef<Thread> lanes = thread.warp->lanes;
      for (size_t index = 0; index < count; ++index) {
        Matrix8x8 matrix;
        for (size_t lane = 0; lane < kWarpLanes; ++lane) {
          uint32_t word = lanes[lane].getWord(sources, index);
          std::memcpy(getLanePair(matrix, lane), &word, sizeof(word));
        }
        if (isTransposed)
          transposeMatrix(matrix);
        for (size_t row = 0; row < 8; ++row) {
          Thread &lane = lanes[index * 8 + row];
          std::memcpy(lane.block->shared.write(lane, getRowSpan(lane, address)),
                      matrix[row].data(), kChunkBytes);
        }
      }
    });
  };
}

void sim::addMatrixCopyInstructions(InstructionSet &set) {
  set.add(75, decodeLoadMatrix);
  set.add(90, decodeStoreMatrix);
}
