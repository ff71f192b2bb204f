//===- Problem.cpp - A GEMM as the search sees it -------------------------===//

#include "Kernels/Gemm/Problem.h"
#include "Analysis/Alignment.h"
#include "Builder/Math.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Dialect/TensorCore/IR/Prologue.h"
#include "Hardware/Nibbles.h"
#include "Schedule/Resources.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

namespace {
/// What is static of an operand, with its rows along either of its last two
/// dimensions. What is dynamic is taken to turn out well.
struct Rows {
  Rows(Value array, MemRefType view, bool transposed)
      : sizes(view.getShape()), strides(view.getStridesAndOffset().first),
        offset(getViewOrigin(array).offset),
        width(kVectorBytes * 8 / view.getElementTypeBitWidth()) {
    if (transposed) {
      std::swap(sizes.back(), sizes.end()[-2]);
      std::swap(strides.back(), strides.end()[-2]);
    }
  }

  bool isWholeVectors(int64_t elements) const {
    return ShapedType::isDynamic(elements) || elements % width == 0;
  }

  bool areContiguous() const {
    return sizes.back() == 1 || strides.back() == 1 ||
           ShapedType::isDynamic(strides.back());
  }

  bool areAligned() const {
    for (auto [size, stride] : llvm::zip(llvm::drop_end(sizes), strides))
      if (size != 1 && !isWholeVectors(stride))
        return false;
    return areContiguous() && isWholeVectors(offset);
  }

  SmallVector<int64_t> sizes, strides;
  int64_t offset, width;
};
} // namespace

InputMatrix gemm::describeInput(Value array, MemRefType view, bool kIsLast,
                                bool mayTranspose, bool needsKMajor) {
  Rows given(array, view, false), flipped(array, view, true);
  bool transposed =
      mayTranspose && flipped.strides.back() == 1 &&
      (!given.areContiguous() || (!given.areAligned() && flipped.areAligned()));
  bool forced = needsKMajor && kIsLast == transposed;
  transposed ^= forced;
  const Rows &rows = transposed ? flipped : given;
  InputMatrix matrix{{*getHardwareType(getElementTypeOrSelf(array)), transposed,
                      kIsLast != transposed, rows.areAligned()}};
  matrix.forcedKMajor = forced;
  matrix.broadcast = llvm::all_of(llvm::drop_end(given.sizes, 2),
                                  [](int64_t size) { return size == 1; });
  if (int64_t pitch = rows.strides.end()[-2];
      matrix.aligned && ShapedType::isStatic(pitch))
    matrix.rowAlignment =
        std::gcd(kLineBytes, pitch * getByteWidth(matrix.type));
  return matrix;
}

ResultMatrix gemm::describeResult(Value array, MemRefType view,
                                  bool transposed) {
  Rows rows(array, view, transposed);
  ResultMatrix matrix{
      {*getHardwareType(getElementTypeOrSelf(array)), transposed}};
  matrix.contiguous = rows.strides.back() == 1;
  if (int64_t length = rows.sizes.back(); matrix.contiguous &&
                                          ShapedType::isStatic(length) &&
                                          rows.strides.end()[-2] == length)
    matrix.denseRow = length;
  // TMA writes whole 16-byte chunks, also past the end of a ragged row.
  matrix.aligned = rows.areAligned() &&
                   rows.isWholeVectors(rows.sizes.back()) &&
                   (!transposed || matrix.contiguous);
  return matrix;
}

InputMatrix gemm::describeOperand(ContractionOp op,
                                  const Arithmetic &arithmetic, Operand own,
                                  MemRefType view, bool kIsLast,
                                  bool mayTranspose, bool mayUseRegisters) {
  bool isA = own == Operand::A;
  Value array = isA ? op.getA() : op.getB();
  const Mma &mma = *arithmetic.mma;
  bool sparse = (isA ? op.getSparseA() : op.getSparseB()) != nullptr;
  std::optional<Prologue> prologue = isA ? std::nullopt : Prologue::get(op);
  // Only 16-bit matrices can be transposed on their way to an MMA. Threads can
  // pick other elements one by one, which is slow for bytes.
  int64_t bits = getBitWidth(mma.multiply);
  bool needsKMajor =
      sparse || prologue || (mma.readsShared() ? bits != 16 : bits <= 8);
  InputMatrix matrix = describeInput(array, view, kIsLast, mayTranspose,
                                     needsKMajor && mayTranspose);
  if (prologue) {
    matrix.mmaType = mma.multiply;
    matrix.hasPrologue = true;
    matrix.viaRegisters = mma.readsShared();
    matrix.kPerElement = prologue->packed ? nibbles::kPerWord : 1;
    return matrix;
  }
  // Picking words out of shared memory is cheaper than a transposed copy.
  if (mayUseRegisters && matrix.forcedKMajor &&
      mma.multiply == ElementType::TF32 && !arithmetic.promotionK &&
      arithmetic.terms == 1) {
    InputMatrix asStored = describeInput(array, view, kIsLast, mayTranspose);
    asStored.viaRegisters = true;
    if (asStored.aligned && getBitWidth(asStored.type) == bits)
      matrix = asStored;
  }
  matrix.mmaType = arithmetic.terms > 1 || arithmetic.widens
                       ? mma.multiply
                       : *getHardwareType(op.getMmaType(array));
  // TF32 is rounded as it is loaded, and `fma` converts in registers.
  if (mma.usesTensorCores())
    matrix.type =
        matrix.mmaType == ElementType::TF32 ? ElementType::F32 : matrix.mmaType;
  if (matrix.converts()) {
    matrix.aligned = false;
    matrix.rowAlignment = kLineBytes;
  }
  matrix.count = isA ? 1 : int64_t(op.getRhsOperands().size());
  matrix.sparse = sparse;
  matrix.kPerElement = sparse ? 2 : 1;
  matrix.scaleBlock = op.getBlockScales(unsigned(own)).second;
  return matrix;
}

/// Roughly, what a thread issues for one run of a scalar region.
static double countInstructions(Block &body) {
  double count = 0;
  DenseSet<Value> fromIndices;
  auto isFromIndices = [&](Value value) { return fromIndices.contains(value); };
  for (Operation &op : body.without_terminator()) {
    // Most arithmetic on indices folds, or serves a whole row.
    if (isa<tensorcore::IndexOp>(op) ||
        (llvm::any_of(op.getOperands(), isFromIndices) &&
         llvm::none_of(op.getResultTypes(), llvm::IsaPred<FloatType>))) {
      fromIndices.insert_range(op.getResults());
      count += 0.25;
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      // A thread has two elements of a column, which take three shuffles, or
      // one if the total is only stored.
      bool isUsed =
          !llvm::all_of(op.getUsers(), llvm::IsaPred<tensorcore::YieldOp>);
      count += reduce.reducesRowsOnly() ? (isUsed ? 5 : 3) : 2;
    } else if (matchLogistic(&op)) {
      count += 2;
    } else if (isa<arith::DivFOp>(op) ||
               (isInexact(&op) && !isa<arith::ArithDialect>(op.getDialect()))) {
      count += !mayApproximate(&op) ? 20 : isa<math::ErfOp>(op) ? 14 : 8;
    } else if (!isa<arith::ConstantOp, NeighborOp>(op)) {
      count += 1;
    }
  }
  return count;
}

/// The arrays of the result's shape that the op reads, once each.
static SetVector<Value> getAuxInputs(ContractionOp op) {
  SetVector<Value> inputs;
  for (auto [array, map] : op.getElementInputs())
    if (map.isIdentity())
      inputs.insert(array);
  if (op.readsDestination())
    inputs.insert(op.getC());
  return inputs;
}

SmallVector<Value> gemm::getStagedInputs(ContractionOp op) {
  MemRefType c = getBufferType(op.getC());
  return llvm::filter_to_vector(getAuxInputs(op), [&](Value array) {
    MemRefType type = getBufferType(array);
    return isResultType(type.getElementType()) &&
           type.getElementTypeBitWidth() <= c.getElementTypeBitWidth() &&
           type.getShape() == c.getShape() &&
           type.getLayout().isIdentity() >= c.getLayout().isIdentity() &&
           type.getStridesAndOffset().first == c.getStridesAndOffset().first;
  });
}

/// Whether `input` repeats along the result, and yet differs both from row to
/// row and from column to column, as the cosines of RoPE do.
static bool isTable(ElementInput input) {
  auto [array, map] = input;
  bool alongRows = false, alongColumns = false;
  for (auto [index, size] :
       llvm::zip_equal(map.getResults(), getBufferType(array).getShape()))
    if (size != 1)
      (index.isFunctionOfDim(map.getNumDims() - 1) ? alongColumns : alongRows) =
          true;
  return alongRows && alongColumns && !map.isProjectedPermutation();
}

void gemm::describeRegions(ContractionOp op, Problem &problem) {
  // Codes are widened in pairs, and a pair of bytes takes a load of its own.
  if (std::optional<Prologue> prologue = Prologue::get(op))
    problem.prologueInstructions =
        (prologue->packed ? 1 : 2.5) + countInstructions(*prologue->body) / 2;

  EpilogueWork &work = problem.epilogue;
  if (!op.getEpilogue().empty())
    work.instructions = countInstructions(op.getEpilogue().front());
  work.stagedInputs = int64_t(getStagedInputs(op).size());
  SetVector<Value> inputs = getAuxInputs(op);
  work.scatteredInputs = int64_t(inputs.size()) - work.stagedInputs;
  for (Value input : inputs)
    work.bytes += getStoredBytes(input.getType());
  work.scatteredInputs += llvm::count_if(op.getElementInputs(), isTable);
  work.scatteredOutputs = getScattered(op) ? 1 : 0;
  for (Operation *exchange : getExchanges(op))
    work.span =
        std::min(kMaxField, std::lcm(std::max<int64_t>(1, work.span),
                                     getExchangeBlock(exchange).column));
  SmallVector<Value> outputs = selectFullOutputs(op, op.getDestinations());
  for (Value output : llvm::drop_begin(outputs)) {
    int64_t bytes = getStoredBytes(output.getType());
    ++work.auxOutputs;
    work.bytes += bytes;
    work.narrowestBytes = std::min(work.narrowestBytes, bytes);
  }
}

void EpilogueWork::cover(const EpilogueWork &other) {
  instructions = std::max(instructions, other.instructions);
  for (auto field : {&EpilogueWork::stagedInputs,
                     &EpilogueWork::scatteredInputs, &EpilogueWork::auxOutputs,
                     &EpilogueWork::scatteredOutputs, &EpilogueWork::bytes})
    this->*field = std::max(this->*field, other.*field);
  narrowestBytes = std::min(narrowestBytes, other.narrowestBytes);
  span = span && other.span ? std::min(kMaxField, std::lcm(span, other.span))
                            : std::max(span, other.span);
}

int64_t gemm::padRow(int64_t bytes) {
  return llvm::alignTo(bytes,
                       bytes >= kLongRowBytes ? kLineBytes : kVectorBytes);
}

int64_t Problem::getRepackBytes(Operand operand) const {
  const InputMatrix &matrix = (*this)[operand];
  if (matrix.repackBytes)
    return *matrix.repackBytes;
  Coord shape{operand == Operand::A ? max.m : max.n,
              max.k / matrix.kPerElement};
  if (!matrix.kMajor)
    shape = shape.transpose();
  int64_t matrices = matrix.broadcast ? 1 : groups ? maxGroups : max.batch;
  return arithmetic.terms * matrix.count *
         alignWorkspace(
             double(matrices) * double(shape.row) *
             double(padRow(shape.column * getByteWidth(matrix.type))));
}

bool gemm::multipliesIn16Bits(ContractionOp op) {
  Type element = getElementTypeOrSelf(op.getA());
  PrecisionAttr precision = op.getPrecisionAttr();
  return getBitWidth(element) == 16 && op.getMmaType(op.getA()) == element &&
         !(precision && precision.getFold());
}
