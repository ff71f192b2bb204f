//===- Problem.cpp - An attention as its kernels see it -------------------===//

#include "Kernels/Attention/Problem.h"
#include "Builder/Types.h"
#include "Hardware/SharedTile.h"
#include "Schedule/Schedule.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// A multiple of 32 keeps the boxes of a long row few.
static int64_t padHead(int64_t size) {
  return int64_t(llvm::alignTo(size, size > 128 ? 32 : 16));
}

Problem::Problem(AttentionLikeOp op, Target target, SizeBounds sizes)
    : Attention(op), target(target), sizes(sizes),
      element(getElementTypeOrSelf(op.getQuery())),
      stored(getElementTypeOrSelf(op.getKey())),
      paddedHeadSize(padHead(headSize)),
      // Two groups of warps then take whole panels of the values.
      paddedValueSize(valueSize > 256 ? int64_t(llvm::alignTo(valueSize, 128))
                                      : padHead(valueSize)),
      editsScores(
          (op.getBias() && !getElementTypeOrSelf(op.getBias()).isInteger(1)) ||
          !op.getScores().empty() || op.getKeyScales() ||
          !isFoldableScale(getConstantScale())),
      mask(Mask::find(*this)), scoreInputs(getScoreInputs()) {
  // Packed queries that attend to a cache may include decoding steps.
  bool mayDecode = sizes.max.m <= kMaxPackedQueries ||
                   (op.getQueryOffsets() && !op.getKeyOffsets());
  // A draw of dropout serves rows that are queries of one head.
  packedHeads = mayDecode && isa<AttentionOp>(*op) && !op.getDropout()
                    ? heads / keyHeads
                    : 1;
  for (auto [number, input] : llvm::enumerate(scoreInputs)) {
    Type type = getElementTypeOrSelf(input.first);
    if (sizes.max.m > kMaxPackedQueries && packedHeads == 1 &&
        input.second.isFunctionOfDim(Key) &&
        (isa<Float16Type, BFloat16Type, Float32Type>(type) ||
         type.isSignlessInteger(1) || type.isSignlessInteger(8) ||
         type.isSignlessInteger(32)))
      stagedInputs.push_back(number);
  }
}

StringRef Problem::findWgmmaObstacle() const {
  if (stored != element)
    return "8-bit keys and values are widened in registers";
  if (pageSize % kSwizzleRows != 0)
    return "TMA needs pages of a multiple of 8 keys";
  return {};
}

SmallVector<const Mma *, 2> Problem::findMmas() const {
  std::optional<InstructionKind> pinned =
      Overrides(op.getScheduleAttr()).instruction;
  SmallVector<const Mma *, 2> found;
  for (const Mma *row : getInstructions(*target.chip)) {
    if (row->sparse || (pinned && MmaKind(*pinned) != row->kind) ||
        (!pinned && row->isAsync() && !findWgmmaObstacle().empty()) ||
        row->multiply != (row->usesTensorCores() ? getHardwareType(element)
                                                 : ElementType::F32))
      continue;
    found.push_back(row);
    // An instruction of fewer rows competes if the rows may fill no tile.
    if (!row->isAsync() || pinned || isa<AttentionGradOp>(*op) ||
        sizes.min.m * packedHeads >= row->m)
      break;
  }
  return found;
}

/// The most bytes that a copy of `array` with padded rows can take.
static int64_t getCopyBytes(Value array) {
  int64_t bytes = getStoredBytes(array.getType()),
          rank = cast<ShapedType>(array.getType()).getRank();
  for (int64_t dim : llvm::seq(rank))
    bytes =
        multiplySizes(bytes, std::min(getRange({array, dim}).max, kMaxSide) +
                                 (dim + 1 == rank ? kLineBytes : 0));
  return std::min(bytes, INT64_MAX / 64);
}

int64_t Problem::getRepackBytes() const {
  // A raised op must take every call that its source takes. Its copies replace
  // the source's scores, which no limit covers either.
  if (op.getPlainSoftmax())
    return 0;
  if (op.getQueryOffsets() || op.getKeyOffsets() || op.getPageTable())
    return getCopyBytes(op.getQuery()) + getCopyBytes(op.getKey()) +
           getCopyBytes(op.getValue());
  int64_t rows = multiplySizes(sizes.max.batch, heads * sizes.max.m +
                                                    2 * keyHeads * sizes.max.n);
  int64_t rowBytes = int64_t(llvm::alignTo(std::max(headSize, valueSize), 64)) *
                     getBitWidth(element) / 8;
  return std::min(multiplySizes(rows, rowBytes), INT64_MAX / 8);
}

int64_t Problem::getStagedBytes() const {
  int64_t bytes = 0;
  for (size_t number : stagedInputs)
    bytes = std::min(bytes + getCopyBytes(scoreInputs[number].first),
                     INT64_MAX / 8);
  return bytes;
}
