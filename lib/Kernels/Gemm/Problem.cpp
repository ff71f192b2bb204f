//===- Problem.cpp - A product as the search sees it ----------------------===//

#include "Kernels/Gemm/Problem.h"
#include "Builder/Math.h"
#include "Dialect/TensorCore/IR/Prologue.h"
#include "Hardware/Nibbles.h"

#include "Dialect/TensorCore/IR/Ranges.h"
#include "Kernels/Conv/ImplicitGemm.h"
#include "Kernels/Gemm/Gated.h"
#include "Kernels/Gemm/Matrices.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

static int64_t padRow(int64_t bytes) {
  return llvm::alignTo(bytes,
                       bytes >= kLongRowBytes ? kLineBytes : kVectorBytes);
}

/// Roughly, what a thread issues for one run of a scalar region.
static double countInstructions(Block &body) {
  double count = 0;
  for (Operation &op : body.without_terminator()) {
    if (isa<arith::DivFOp>(op) ||
        (isInexact(&op) && !isa<arith::ArithDialect>(op.getDialect())))
      count += mayApproximate(&op) ? 8 : 20;
    else if (!isa<arith::ConstantOp>(op))
      count += 1;
  }
  return count;
}

/// Describes `array`, which is the op's `a` or `b`, as the arithmetic wants it.
/// With `mayHold`, it is the instruction's A.
static Matrix describeOperand(ContractionOp op, const Arithmetic &arithmetic,
                              Operand operand, MemRefType view, bool kIsLast,
                              bool mayTranspose, bool mayHold = false) {
  bool isA = operand == Operand::A;
  Value array = isA ? op.getA() : op.getB();
  const Mma &mma = *arithmetic.instruction;
  bool sparse = (isA ? op.getSparseA() : op.getSparseB()) != nullptr;
  // Only 16-bit matrices can be transposed on their way to an instruction.
  // Threads can pick other elements one by one, which is slow for bytes.
  int64_t bytes = getByteWidth(mma.multiply);
  bool needsKMajor = sparse || (!isA && Prologue::get(op)) ||
                     (mma.isAsync() ? bytes != 2 : bytes == 1);
  Matrix matrix = describeFactor(array, view, kIsLast, mayTranspose,
                                 needsKMajor && mayTranspose);
  if (std::optional<Prologue> prologue =
          isA ? std::nullopt : Prologue::get(op)) {
    matrix.factor = mma.multiply;
    matrix.held = mma.isAsync();
    matrix.packing = prologue->packed ? nibbles::kPerWord : 1;
    // Codes are widened in pairs, and a pair of bytes takes a load of its own.
    matrix.prologueWork =
        (prologue->packed ? 1 : 2.5) + countInstructions(*prologue->body) / 2;
    return matrix;
  }
  // Picking words out of shared memory is cheaper than a transposed copy.
  if (mayHold && matrix.turned && mma.multiply == ElementType::TF32 &&
      !arithmetic.fold && arithmetic.pieces == 1) {
    Matrix lying = describeFactor(array, view, kIsLast, mayTranspose,
                                  /*needsKMajor=*/false);
    lying.held = true;
    if (lying.aligned && getByteWidth(lying.type) == bytes)
      matrix = lying;
  }
  matrix.factor = arithmetic.getMmaType(op, array);
  // TF32 is rounded as it is loaded, and `fma` converts in registers.
  if (mma.kind != MmaKind::Fma)
    matrix.type =
        matrix.factor == ElementType::TF32 ? ElementType::F32 : matrix.factor;
  if (matrix.converts()) {
    matrix.aligned = false;
    matrix.rowAlignment = kLineBytes;
  }
  matrix.halves = isA ? 1 : int64_t(op.getRhsOperands().size());
  matrix.sparse = sparse;
  matrix.packing = sparse ? 2 : 1;
  matrix.scaleBlock = op.getBlockScales(unsigned(operand)).second;
  return matrix;
}

/// For the batch, M, N and K.
using Extents = std::array<SizeRange, 4>;

static LogicalResult setSizes(ContractionOp op, Problem &problem,
                              Extents ranges) {
  std::array<DenseI64ArrayAttr, 4> written;
  if (BoundsAttr bounds = op.getBoundsAttr())
    written = {bounds.getBatch(), bounds.getM(), bounds.getN(), bounds.getK()};
  for (auto [extent, range, bound] : llvm::zip(kExtents, ranges, written)) {
    if (range.min > kMaxSide)
      return emitError(op.getLoc(), "M, N, K and the batch are at most 2^30, "
                                    "but one is ")
             << range.min;
    range = range.intersect({0, kMaxSide});
    if (bound)
      range = range.intersect({bound[0], bound[1]});
    if (range.min > range.max)
      return emitError(op.getLoc(), "the op's sizes lie outside its bounds");
    problem.least.*extent = range.min;
    problem.most.*extent = range.max;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Matrix products
//===----------------------------------------------------------------------===//

/// A layer applied to a batch of sequences is one tall product, whose tiles are
/// full however short the sequences are.
static bool canFoldBatch(ContractionOp op, const Matrix &b) {
  MemRefType a = getBufferType(op.getA()), c = getBufferType(op.getC());
  int64_t rank = c.getRank();
  if (rank == 2 || a.getRank() != rank || !b.shared || op.getTransposeA())
    return false;
  for (int64_t dim : llvm::seq(rank - 2))
    if (a.getDimSize(dim) == 1 && c.getDimSize(dim) != 1)
      return false;
  SmallVector<SmallVector<OperandDim>> loops = op.getLoops();
  SmallVector<ElementInput> inputs = op.getElementInputs();
  SmallVector<Value> staged = getStagedInputs(op);
  llvm::erase_if(inputs, [&](ElementInput input) {
    return input.second.isIdentity() && llvm::is_contained(staged, input.first);
  });
  for (ArrayRef<OperandDim> loop : llvm::drop_end(loops, 2))
    for (OperandDim dim : loop)
      if (llvm::is_contained(llvm::make_first_range(inputs), dim.array))
        return false;
  if (op.getBlockScales(0).first)
    return false;
  SmallVector<ReassociationIndices> rows{
      llvm::to_vector<2>(llvm::seq(rank - 1)), {rank - 1}};
  return memref::CollapseShapeOp::isGuaranteedCollapsible(a, rows) &&
         llvm::all_of(op.getDestinations(), [&](Value array) {
           return memref::CollapseShapeOp::isGuaranteedCollapsible(
               getBufferType(array), rows);
         });
}

static LogicalResult findSizes(ContractionOp op, Problem &problem) {
  SmallVector<SizeRange> loops;
  for (ArrayRef<OperandDim> loop : op.getLoops()) {
    SizeRange &range = loops.emplace_back();
    for (OperandDim dim : loop)
      range = range.intersect(getRange(dim));
    if (range.min > range.max)
      return emitError(op.getLoc(), "no size is in all the declared ranges");
  }
  Extents ranges{{{1, 1}, loops.end()[-3], loops.end()[-2], loops.back()}};
  for (SizeRange batch : llvm::drop_end(loops, 3))
    ranges[problem.foldsBatch] = ranges[problem.foldsBatch] * batch;
  return setSizes(op, problem, ranges);
}

static FailureOr<Problem> getMatrixProblem(ContractionOp op,
                                           const Arithmetic &arithmetic) {
  // A group starts at any row, which a row of A or of C cannot.
  bool grouped = op.getGroups() != nullptr;
  Value a = op.getA(), b = op.getB(), c = op.getC();
  auto describe = [&](bool swap) {
    std::array matrices{
        describeOperand(op, arithmetic, Operand::A, getBufferType(a),
                        !op.getTransposeA(), !grouped, /*mayHold=*/!swap),
        describeOperand(op, arithmetic, Operand::B, getBufferType(b),
                        op.getTransposeB(), true, /*mayHold=*/swap),
        describeResult(c, getBufferType(c), swap)};
    if (swap) {
      std::swap(matrices[0], matrices[1]);
      matrices[2].aligned &= !grouped;
      matrices[2].denseRow *= !grouped;
    }
    return matrices;
  };
  Problem problem{{}, {}, describe(/*swap=*/false), getTarget(op), arithmetic};
  problem.otherMatrices = describe(/*swap=*/true);
  if (grouped) {
    constexpr int64_t kLikelyGroups = 8;
    int64_t count = getStaticSize({{op.getB(), 0}, {op.getGroups(), 0}});
    problem.groups = count > 0 ? count : kLikelyGroups;
    problem.mostGroups =
        std::min(getRange(OperandDim{op.getB(), 0}).max, kMaxSide);
  }
  problem.foldsBatch = canFoldBatch(op, problem[Operand::B]);
  if (failed(findSizes(op, problem)))
    return failure();
  return problem;
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

/// What a copy of `view` can take, with its rows padded as repacking pads them.
static int64_t boundRepackBytes(const ImplicitGemm &gemm, Operand operand,
                                MemRefType view, const Matrix &matrix) {
  SizeRange elements{1, 1};
  for (int64_t dim : llvm::seq(gemm.getRank()))
    elements = elements * getRange(gemm.getDim(gemm.getRole(operand), dim));
  int64_t bytes = getByteWidth(matrix.type);
  // A row of unknown length may be a single element.
  int64_t row = bytes * std::max<int64_t>(
                            1, view.getShape().end()[-1 - matrix.transposed]);
  return alignWorkspace(double(elements.max) * double(bytes) / double(row) *
                        double(padRow(row)));
}

static void describeArrays(const ImplicitGemm &gemm, Problem &problem) {
  for (Operand operand : {Operand::A, Operand::B, Operand::C}) {
    Value array = gemm.arrays[gemm.getRole(operand)];
    MemRefType view = gemm.getViewType(operand);
    bool windowed = gemm.isWindowed(operand);
    Matrix &matrix = problem.matrices[int(operand)];
    if (operand == Operand::C) {
      Matrix &other = problem.otherMatrices[int(operand)];
      matrix = describeResult(array, view, false);
      other = describeResult(array, view, true);
      other.aligned &= !windowed;
      for (Matrix *result : {&matrix, &other}) {
        result->windowed = windowed;
        result->contiguous &= !windowed;
      }
      continue;
    }
    matrix = describeOperand(gemm.op, problem.arithmetic, operand, view,
                             gemm.hasKLast(operand), !windowed);
    matrix.windowed = windowed;
    // One filter serves every image.
    matrix.shared = operand == Operand::B && gemm.perImage && gemm.groups == 1;
    matrix.reuse = gemm.getReuse(operand);
    matrix.repackBytes = problem.arithmetic.pieces *
                         boundRepackBytes(gemm, operand, view, matrix);
    problem.otherMatrices[1 - int(operand)] = matrix;
  }
}

static FailureOr<Problem> getConvolutionProblem(const ImplicitGemm &gemm,
                                                const Arithmetic &arithmetic) {
  Problem problem{{}, {}, {}, getTarget(gemm.op), arithmetic};
  describeArrays(gemm, problem);
  problem.tmaObstacle = gemm.findTMAObstacle();
  for (Value array : gemm.op->getOperands())
    if (Operation *origin = getViewOrigin(array).buffer.getDefiningOp())
      if (auto bytes = origin->getAttrOfType<IntegerAttr>(kPackedBytesName))
        problem.packedBytes =
            std::max(problem.packedBytes,
                     alignWorkspace(bytes.getValue().roundToDouble()));
  problem.pixels = gemm.getPixelExtent();
  problem.wholeStepsOnly = gemm.readsPastGroups();

  ImplicitGemm::Part part = gemm.getLargestPart();
  problem.taps = gemm.sumsPixels() ? 1 : part.countTaps();
  Sizes fixed = gemm.getFixedSizes(part);
  Extents ranges;
  for (auto [range, extent] : llvm::zip_equal(ranges, kExtents)) {
    range = {fixed.*extent, fixed.*extent};
    if (extent == gemm.getImageExtent())
      range =
          range * getRange(gemm.getDim(Convolution::Image, 0))
                      .intersect(getRange(gemm.getDim(Convolution::Output, 0)));
    if (extent != problem.pixels)
      continue;
    for (auto [index, axis] : llvm::enumerate(part.axes)) {
      SizeRange size = getRange(gemm.getDim(gemm.getGrid(), 1 + index));
      range =
          range * SizeRange{axis.countPixels(std::min(size.min, 2 * kMaxSide)),
                            axis.countPixels(std::min(size.max, 2 * kMaxSide))};
    }
  }
  if (failed(setSizes(gemm.op, problem, ranges)))
    return failure();
  return problem;
}

//===----------------------------------------------------------------------===//
// Problem
//===----------------------------------------------------------------------===//

/// Those of the result's shape, once each.
static SetVector<Value> getWholeInputs(ContractionOp op) {
  SetVector<Value> inputs;
  for (auto [array, map] : op.getElementInputs())
    if (map.isIdentity())
      inputs.insert(array);
  if (op.readsDestination())
    inputs.insert(op.getC());
  return inputs;
}

SmallVector<Value> tensorcore::getStagedInputs(ContractionOp op) {
  MemRefType c = getBufferType(op.getC());
  return llvm::filter_to_vector(getWholeInputs(op), [&](Value array) {
    MemRefType type = getBufferType(array);
    return isResultType(type.getElementType()) &&
           type.getElementTypeBitWidth() <= c.getElementTypeBitWidth() &&
           type.getShape() == c.getShape() &&
           type.getLayout().isIdentity() >= c.getLayout().isIdentity() &&
           type.getStridesAndOffset().first == c.getStridesAndOffset().first;
  });
}

static FinishWork describeFinish(ContractionOp op) {
  FinishWork work;
  if (!op.getEpilogue().empty())
    work.instructions = countInstructions(op.getEpilogue().front());
  work.stagedInputs = int64_t(getStagedInputs(op).size());
  work.scatteredInputs = -work.stagedInputs;
  for (Value input : getWholeInputs(op)) {
    ++work.scatteredInputs;
    work.bytes += getElementTypeOrSelf(input).isIntOrFloat()
                      ? llvm::divideCeilSigned(
                            getBufferType(input).getElementTypeBitWidth(), 8)
                      : 8;
  }
  for (Value other : op.getAlso()) {
    int64_t bytes = getByteWidth(getElementTypeOrSelf(other));
    ++work.others;
    work.bytes += bytes;
    work.narrowestBytes = std::min(work.narrowestBytes, bytes);
  }
  return work;
}

FailureOr<Problem> tensorcore::getProblem(ContractionOp op) {
  FailureOr<Arithmetic> arithmetic = findArithmetic(op);
  if (failed(arithmetic))
    return failure();
  if (op.getPairedB() && !runsPaired(cast<GemmOp>(op), op.getPairedB()))
    return emitError(op.getLoc(), "no kernel takes this paired_b; run "
                                  "tensorcore-expand-ops first");
  std::optional<ImplicitGemm> gemm = ImplicitGemm::get(op);
  FailureOr<Problem> problem = gemm ? getConvolutionProblem(*gemm, *arithmetic)
                                    : getMatrixProblem(op, *arithmetic);
  if (succeeded(problem))
    problem->finish = describeFinish(op);
  return problem;
}

Problem Problem::orient(bool swap) const {
  Problem other = *this;
  if (swap == swapped)
    return other;
  other.swapped = swap;
  std::swap(other.least.m, other.least.n);
  std::swap(other.most.m, other.most.n);
  std::swap(other.matrices, other.otherMatrices);
  return other;
}

bool Problem::isStatic() const {
  return llvm::all_of(kExtents, [&](Extent e) { return isStatic(e); });
}

BoundsAttr Problem::getBounds(MLIRContext *context, Sizes from,
                              Sizes to) const {
  auto ends = [&](Extent e) {
    return isStatic(e) ? DenseI64ArrayAttr()
                       : DenseI64ArrayAttr::get(context, {from.*e, to.*e});
  };
  return BoundsAttr::get(context, ends(&Sizes::batch), ends(&Sizes::m),
                         ends(&Sizes::n), ends(&Sizes::k));
}

/// Element `index` of van der Corput's sequence. In different prime bases these
/// fill a box evenly.
static double getRadicalInverse(int64_t index, int64_t base) {
  return index == 0
             ? 0
             : (double(index % base) + getRadicalInverse(index / base, base)) /
                   double(base);
}

SmallVector<Sizes> Problem::sample(int64_t count) const {
  // Beyond these, the best schedule hardly changes or hardly matters.
  Sizes lowest{1, 1, 64, 64}, highest{256, 8192, 8192, 8192};
  if (pixels)
    std::tie(lowest.*pixels, highest.*pixels) = std::pair(128, 1 << 19);
  constexpr Sizes kBases{7, 2, 3, 5};
  SmallVector<Sizes> samples(isStatic() ? 1 : count);
  for (Extent extent : kExtents) {
    int64_t first = std::max<int64_t>(1, least.*extent);
    int64_t last = std::max<int64_t>(1, most.*extent);
    auto low = double(std::max(first, std::min(lowest.*extent, last / 4)));
    auto high = double(std::min(last, std::max(highest.*extent, 4 * first)));
    for (auto [index, sizes] : llvm::enumerate(samples)) {
      double size =
          low * std::pow(high / low,
                         getRadicalInverse(int64_t(index) + 1, kBases.*extent));
      // Callers favour powers of two, and variants end on them. The period
      // shares no factor with a base.
      if (index % 11 % 3 == 1)
        size = std::clamp(std::exp2(std::round(std::log2(size))), low, high);
      sizes.*extent = std::lround(size);
    }
  }
  return samples;
}

int64_t Problem::getRepackBytes(Operand operand) const {
  const Matrix &matrix = (*this)[operand];
  if (matrix.repackBytes)
    return *matrix.repackBytes;
  bool isA = operand == Operand::A;
  Coord shape{isA ? most.m : most.n, most.k / matrix.packing};
  if (!matrix.kMajor)
    shape = shape.transpose();
  int64_t count = matrix.shared ? 1 : groups ? mostGroups : most.batch;
  return arithmetic.pieces * matrix.halves *
         alignWorkspace(
             double(count) * double(shape.row) *
             double(padRow(shape.column * getByteWidth(matrix.type))));
}
