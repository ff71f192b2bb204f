//===- Dialect.cpp - The tile dialect and its types -----------------------===//

#include "Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static ParseResult parseShape(AsmParser &parser, int64_t &rows,
                              int64_t &columns, Type &element) {
  SmallVector<int64_t> shape;
  if (parser.parseDimensionList(shape, /*allowDynamic=*/false))
    return failure();
  if (shape.size() != 2)
    return parser.emitError(parser.getCurrentLocation(), "expected a matrix");
  std::tie(rows, columns) = std::tie(shape[0], shape[1]);
  return parser.parseType(element);
}

static void printShape(AsmPrinter &printer, int64_t rows, int64_t columns,
                       Type element) {
  printer << rows << 'x' << columns << 'x' << element;
}

#include "Dialect/Tile/IR/TileDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "Dialect/Tile/IR/TileAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "Dialect/Tile/IR/TileTypes.cpp.inc"

using ErrorFn = function_ref<InFlightDiagnostic()>;

namespace {
/// Prints types as aliases, since the same few recur on most lines of a kernel.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Type type, raw_ostream &os) const final {
    if (!isa<TileDialect>(type.getDialect()))
      return AliasResult::NoAlias;
    os << type.getAbstractType().getName().split('.').second;
    return AliasResult::OverridableAlias;
  }
};
} // namespace

void TileDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "Dialect/Tile/IR/TileAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "Dialect/Tile/IR/TileTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Tile/IR/TileOps.cpp.inc"
      >();
  addInterfaces<Aliases>();
}

LogicalResult KernelAttr::verify(ErrorFn emitError, int64_t warps,
                                 int64_t cluster, int64_t, bool,
                                 int64_t blocksPerSM, bool) {
  if (blocksPerSM < 1)
    return emitError() << "an SM holds at least one block";
  if (warps < 1 || warps > kMaxWarpsPerBlock || cluster < 1 ||
      cluster > kMaxClusterSize)
    return emitError() << "no chip runs clusters of " << cluster
                       << " blocks of " << warps << " warps";
  return success();
}

KernelAttr tile::getKernelAttr(Operation *function) {
  return function->getAttrOfType<KernelAttr>(
      TileDialect::KernelAttrHelper::getNameStr());
}

void tile::setKernelAttr(Operation *function, KernelAttr attr) {
  function->setAttr(TileDialect::KernelAttrHelper::getNameStr(), attr);
}

static LogicalResult verifyElement(ErrorFn emitError, Type type) {
  if (!getHardwareType(type))
    return emitError() << "a tile cannot hold " << type;
  return success();
}

static LogicalResult verifySize(ErrorFn emitError, int64_t size) {
  if (size < 1)
    return emitError() << "the size must be positive";
  return success();
}

SharedTile BufferType::getTile() const {
  return {
      {getRows(), getColumns()}, getBitWidth(getElementType()), getSwizzle()};
}

LogicalResult BufferType::verify(ErrorFn emitError, int64_t rows,
                                 int64_t columns, Type element,
                                 int64_t swizzle) {
  if (failed(verifyElement(emitError, element)))
    return failure();
  if (!SharedTile{{rows, columns}, getBitWidth(element), swizzle}.isValid())
    return emitError() << "the tile is not a whole number of swizzle patterns";
  return success();
}

LogicalResult ArrayType::verify(ErrorFn emitError, int64_t size, BufferType) {
  return verifySize(emitError, size);
}

LogicalResult PipelineType::verify(ErrorFn emitError, int64_t stages,
                                   ArrayRef<BufferType>) {
  return verifySize(emitError, stages);
}

LogicalResult BarriersType::verify(ErrorFn emitError, int64_t size) {
  return verifySize(emitError, size);
}

Layout FragmentType::getLayout() const {
  return getAccumulatorLayout({getRows(), getColumns()},
                              {getWarpRows(), getWarpColumns()}, getTogether());
}

LogicalResult FragmentType::verify(ErrorFn emitError, int64_t rows,
                                   int64_t columns, Type element,
                                   int64_t warpRows, int64_t warpColumns,
                                   int64_t together) {
  if (std::min({rows, columns, warpRows, warpColumns, together}) < 1 ||
      warpRows % together != 0 || rows % (16 * warpRows) != 0 ||
      columns % (8 * warpColumns) != 0)
    return emitError() << "each warp must hold a whole number of 16x8 blocks";
  return element.isInteger() ? success() : verifyElement(emitError, element);
}

Layout OperandType::getLayout() const {
  return getOperandLayout({getRows(), getDepth()},
                          {getWarpRows(), getWarpColumns()}, getLeft(),
                          getMatrices(), getBitWidth(getElementType()));
}

LogicalResult OperandType::verify(ErrorFn emitError, int64_t rows,
                                  int64_t depth, Type element, int64_t warpRows,
                                  int64_t warpColumns, bool left,
                                  bool matrices) {
  if (std::min({rows, warpRows, warpColumns}) < 1 ||
      rows % (left ? 16 * warpRows : 8 * warpColumns) != 0)
    return emitError() << "each warp must hold a whole number of instructions";
  if (!getHardwareType(element) || element.isInteger(32) ||
      (matrices && element.isF32()))
    return emitError() << "no instruction multiplies " << element;
  if (!llvm::isPowerOf2_64(depth) ||
      (matrices ? depth < 8 || depth > 64 || depth * getByteWidth(element) < 16
                : depth > 8))
    return emitError() << "no instruction has a depth of " << depth;
  return success();
}

bool tile::isAccumulatorStruct(Type type) {
  auto registers = dyn_cast<LLVM::LLVMStructType>(type);
  return registers && !registers.getBody().empty() &&
         llvm::all_equal(registers.getBody()) &&
         (registers.getBody()[0].isF32() ||
          registers.getBody()[0].isInteger(32));
}

FailureOr<const Chip *> tile::getChip(gpu::GPUModuleOp kernels) {
  ArrayAttr targets = kernels.getTargetsAttr();
  auto target = targets ? dyn_cast<NVVM::NVVMTargetAttr>(targets[0]) : nullptr;
  if (!target)
    return emitError(kernels.getLoc(), "the kernels have no #nvvm.target");
  llvm::Expected<const Chip &> chip = findChip(target.getChip());
  if (!chip)
    return emitError(kernels.getLoc(), llvm::toString(chip.takeError()));
  return &*chip;
}
