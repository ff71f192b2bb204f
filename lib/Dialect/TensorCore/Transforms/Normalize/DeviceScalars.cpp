//===- DeviceScalars.cpp - Scalars that stay on the device ----------------===//
//
// A `tensor.extract` outside a kernel gives a scalar that only the device has,
// and so does all arithmetic on it. Reading it would make the call wait, and no
// CUDA graph could capture that.
//
//===----------------------------------------------------------------------===//

#include "Analysis/CarriedValues.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/SourceOps.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;

static bool isAffineArithmetic(Operation *op) {
  return isa<affine::AffineApplyOp, affine::AffineMaxOp, affine::AffineMinOp>(
      op);
}

/// Whether a kernel can compute the scalars that `op` gives.
static bool computesScalars(Operation *op) {
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  return isScalarOp(op) || isAffineArithmetic(op) ||
         isa<tensor::ExtractOp>(op) ||
         (isa<arith::SelectOp, UnrealizedConversionCastOp>(op) &&
          llvm::all_of(op->getOperandTypes(), isScalar) &&
          llvm::all_of(op->getResultTypes(), isScalar));
}

namespace {
class ScalarPlacer {
public:
  explicit ScalarPlacer(func::FuncOp function)
      : b(function.getLoc(), function.getContext()),
        ops(listHostOps(function)) {}

  void run();

private:
  bool isOnDevice(Value value) const { return onDevice.contains(value); }
  bool anyOnDevice(ValueRange values) const {
    return llvm::any_of(values, [&](Value each) { return isOnDevice(each); });
  }
  bool usesDeviceScalars(Operation *op) const;
  bool runsOnDevice(Operation *op) const;
  void findDeviceScalars();

  void visit(Operation *op);
  void carryInTensors(Operation *op);
  void moveToKernel(Operation *op);
  void passAsInputs(linalg::LinalgOp op);
  void gather(tensor::ExtractSliceOp op);
  void scatter(tensor::InsertSliceOp op);
  void fetch(OpOperand &use, const Twine &role, Operation *user);

  ImplicitLocOpBuilder b;
  SmallVector<Operation *> ops;
  DenseSet<Value> onDevice;
  /// The tensor that holds each device scalar, and the host's copy of some.
  DenseMap<Value, Value> tensors, fetched;
  /// The operands that control flow carries in tensors.
  SetVector<OpOperand *> carriedUses;
  /// The scalar ops that kernels have replaced, in an order of definition.
  SmallVector<Operation *> replaced;
};
} // namespace

bool ScalarPlacer::usesDeviceScalars(Operation *op) const {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return anyOnDevice(used.getArrayRef());
}

bool ScalarPlacer::runsOnDevice(Operation *op) const {
  return computesScalars(op) &&
         (anyOnDevice(op->getOperands()) ||
          !(isHostArithmetic(op) || isAffineArithmetic(op)));
}

void ScalarPlacer::findDeviceScalars() {
  // A loop passes a scalar back to ops that come earlier.
  for (size_t before = -1; before != onDevice.size();) {
    before = onDevice.size();
    for (Operation *op : ops) {
      if (runsOnDevice(op))
        onDevice.insert_range(op->getResults());
      if (op->hasTrait<OpTrait::IsTerminator>() || isControlFlow(op))
        for (const CarriedValue &carried :
             getCarriedValues(isControlFlow(op) ? op : op->getParentOp()))
          if (llvm::any_of(carried.sources, [&](OpOperand *source) {
                return isOnDevice(source->get());
              }))
            onDevice.insert_range(carried.receivers);
    }
  }
}

void ScalarPlacer::carryInTensors(Operation *op) {
  for (const CarriedValue &carried : getCarriedValues(op)) {
    if (!isOnDevice(carried.receivers[0]))
      continue;
    carriedUses.insert_range(carried.sources);
    for (Value receiver : carried.receivers) {
      receiver.setType(RankedTensorType::get({}, receiver.getType()));
      b.setInsertionPointAfterValue(receiver);
      Value scalar = readElement(b, receiver, {});
      replaced.push_back(scalar.getDefiningOp());
      receiver.replaceAllUsesExcept(scalar, replaced.back());
      onDevice.erase(receiver);
      onDevice.insert(scalar);
      tensors[scalar] = receiver;
    }
  }
}

static Value viewAsBuffer(ImplicitLocOpBuilder &b, Value tensor) {
  return bufferization::ToBufferOp::create(
      b, MemRefType::get({}, getElementTypeOrSelf(tensor)), tensor,
      /*read_only=*/true);
}

/// Makes each device scalar that `op` uses an input of rank 0, which fusion
/// treats like any other.
void ScalarPlacer::passAsInputs(linalg::LinalgOp structured) {
  linalg::GenericOp op = generalize(structured);
  b.setInsertionPoint(op);
  auto getArray = [&](Value scalar) {
    Value tensor = tensors.at(scalar);
    return op.getNumResults() ? tensor : viewAsBuffer(b, tensor);
  };
  for (OpOperand *input : op.getDpsInputOperands())
    if (isOnDevice(input->get()))
      input->set(getArray(input->get()));
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), captured);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (Value scalar : captured) {
    if (!isOnDevice(scalar))
      continue;
    unsigned number = op.getNumDpsInputs();
    op.getInputsMutable().append(getArray(scalar));
    maps.insert(maps.begin() + number, maps.back().getSliceMap(0, 0));
    replaceAllUsesInRegionWith(
        scalar,
        op.getBody()->insertArgument(number, scalar.getType(), op.getLoc()),
        op.getRegion());
  }
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  expandAffineIndices(op);
}

void ScalarPlacer::moveToKernel(Operation *op) {
  replaced.push_back(op);
  if (isa<tensor::ExtractOp>(op) && op->getNumOperands() == 1) {
    tensors[op->getResult(0)] = op->getOperand(0);
    return;
  }
  // An assertion has no result, and yields its condition.
  ValueRange given = op->getNumResults() ? ValueRange(op->getResults())
                                         : ValueRange(op->getOperands());
  auto outputs = llvm::map_to_vector(given, [&](Value each) -> Value {
    return tensor::EmptyOp::create(b, ArrayRef<int64_t>(), each.getType());
  });
  linalg::GenericOp kernel = buildGeneric(
      b, {}, outputs, b.getEmptyAffineMap(),
      [&](ImplicitLocOpBuilder &b, ValueRange) -> SmallVector<Value> {
        Operation *copy = b.clone(*op);
        return copy->getNumResults() ? ValueRange(copy->getResults()) : given;
      });
  for (auto [scalar, tensor] : llvm::zip(op->getResults(), kernel.getResults()))
    tensors[scalar] = tensor;
  passAsInputs(kernel);
}

/// The index in the whole tensor of index `at` of a slice, along `dim`.
static Int locate(ImplicitLocOpBuilder &b, OffsetSizeAndStrideOpInterface slice,
                  int64_t dim, Value at) {
  return Int::fromIndex(b, slice.getMixedOffsets()[dim]) +
         Int::fromIndex(b, at) *
             Int::fromIndex(b, slice.getMixedStrides()[dim]);
}

void ScalarPlacer::gather(tensor::ExtractSliceOp op) {
  Value slice = buildTensor(
      b, op.getMixedSizes(), op.getType().getElementType(),
      [&](ImplicitLocOpBuilder &b, ValueRange at) {
        SmallVector<Value> from;
        for (auto [dim, index] : llvm::enumerate(at))
          from.push_back(locate(b, op, int64_t(dim), index).toIndex());
        return readElement(b, op.getSource(), from);
      });
  replaceWithCasts(b, op, slice);
  passAsInputs(slice.getDefiningOp<linalg::LinalgOp>());
}

void ScalarPlacer::scatter(tensor::InsertSliceOp op) {
  auto dims = llvm::filter_to_vector(
      llvm::seq(op.getType().getRank()), [&](int64_t dim) {
        return !isZeroInteger(op.getMixedOffsets()[dim]) ||
               !isOneInteger(op.getMixedStrides()[dim]);
      });
  SmallVector<OpFoldResult> sizes = getSizes(b, op.getSource()),
                            limits = getSizes(b, op.getDest());
  Value places = buildTensor(
      b, llvm::map_to_vector(dims, [&](int64_t dim) { return sizes[dim]; }),
      b.getI64Type(), [&](ImplicitLocOpBuilder &b, ValueRange at) -> Value {
        auto getIndex = [&](int64_t dim) {
          return locate(b, op, dim, at[llvm::find(dims, dim) - dims.begin()]);
        };
        return simt::emitPlace(b, dims, limits, getIndex,
                               Int(b, 1, /*bits=*/1));
      });
  auto update =
      simt::ScatterOp::create(b, op.getType(), op.getSource(), places,
                              /*order=*/Value(), op.getDest(), dims, dims);
  Type type = op.getType().getElementType();
  simt::buildBody(update, {type, type},
                  [](ImplicitLocOpBuilder &, ValueRange elements) {
                    return SmallVector<Value>{elements[0]};
                  });
  replaceWithCasts(b, op, update.getResults());
  passAsInputs(places.getDefiningOp<linalg::LinalgOp>());
}

/// Gives `use` the host's copy of its scalar, if that is on the device.
void ScalarPlacer::fetch(OpOperand &use, const Twine &role, Operation *user) {
  Value scalar = use.get();
  if (!isOnDevice(scalar) || carriedUses.contains(&use))
    return;
  Value &copy = fetched[scalar];
  if (!copy) {
    ImplicitLocOpBuilder b(user->getLoc(), user);
    b.setInsertionPointAfterValue(scalar);
    Type type = scalar.getType(), i64 = b.getI64Type();
    unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
    Value word = getOutput(buildMap(
        b, tensors.at(scalar), makeEmptyLike(b, tensors.at(scalar), i64),
        [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
          if (type.isIndex())
            return Int::fromIndex(b, elements[0]);
          return Int(b, emitBitcast(b, elements[0], b.getIntegerType(bits)))
              .cast(64);
        }));
    Int number(
        b, host::FetchOp::create(b, i64, viewAsBuffer(b, word),
                                 (role + " of " + getSourceName(user)).str()));
    copy = type.isIndex() ? number.toIndex()
                          : emitBitcast(b, number.cast(bits), type);
  }
  use.set(copy);
}

void ScalarPlacer::visit(Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  if (isControlFlow(op) || op->hasTrait<OpTrait::IsTerminator>()) {
    Operation *user = isControlFlow(op) ? op : op->getParentOp();
    if (user == op)
      carryInTensors(op);
    for (OpOperand &use : op->getOpOperands())
      fetch(use, isa<scf::ForOp>(user) ? "a bound" : "the condition", user);
    return;
  }
  if (runsOnDevice(op) || (isa<cf::AssertOp>(op) && usesDeviceScalars(op)))
    return moveToKernel(op);
  if (!usesDeviceScalars(op))
    return;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return passAsInputs(structured);

  if (isa<tensor::ExtractSliceOp, tensor::InsertSliceOp>(op)) {
    auto slice = cast<OffsetSizeAndStrideOpInterface>(op);
    for (OpOperand &use : op->getOpOperands())
      if (llvm::is_contained(slice.getSizes(), use.get()))
        fetch(use, "a size", op);
    if (!usesDeviceScalars(op))
      return;
    if (auto read = dyn_cast<tensor::ExtractSliceOp>(op))
      return gather(read);
    return scatter(cast<tensor::InsertSliceOp>(op));
  }
  for (OpOperand &use : op->getOpOperands())
    fetch(use, use.get().getType().isIndex() ? "a size" : "an operand", op);
  if (auto pad = dyn_cast<tensor::PadOp>(op); pad && usesDeviceScalars(pad))
    return passAsInputs(decomposePad(pad));
  visitUsedValuesDefinedAbove(
      op->getRegions(), [&](OpOperand *use) { fetch(*use, "a scalar", op); });
}

void ScalarPlacer::run() {
  findDeviceScalars();
  if (onDevice.empty())
    return;
  for (Operation *op : ops)
    visit(op);
  for (OpOperand *use : carriedUses) {
    b.setInsertionPoint(use->getOwner());
    use->set(isOnDevice(use->get()) ? tensors.at(use->get())
                                    : buildSplat(b, use->get()));
  }
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
}

void tensorcore::placeDeviceScalars(func::FuncOp function) {
  ScalarPlacer(function).run();
}
