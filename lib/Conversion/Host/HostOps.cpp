//===- HostOps.cpp - Arguments, memory and launches as runtime calls ------===//

#include "Conversion/Host/HostOps.h"

#include "Builder/ArrayTypes.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Runtime/HostABI.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
class HostOpLowering {
public:
  HostOpLowering(ImplicitLocOpBuilder &b, RuntimeCalls &runtime,
                 const LLVMTypeConverter &converter)
      : b(b), runtime(runtime), converter(converter) {}

  LogicalResult lower(func::FuncOp source) {
    SmallVector<Operation *> ops;
    source.walk([&](Operation *op) { ops.push_back(op); });
    // Find these first, as lowering cuts the use chains from buffers to
    // launches.
    written = findWrittenBuffers(source);

    b.setInsertionPointToStart(&source.front());
    runtime.call("tcrtExpectArguments",
                 runtime.getInteger(source.getNumArguments()));
    for (BlockArgument argument : source.getArguments())
      bind(argument);
    // The first call uploads every constant, whichever branches it takes.
    for (Operation *op : ops)
      if (auto global = dyn_cast<memref::GetGlobalOp>(op))
        if (failed(upload(global)))
          return failure();

    for (Operation *op : ops)
      llvm::TypeSwitch<Operation *>(op)
          .Case<memref::AllocOp, memref::DeallocOp, memref::GetGlobalOp,
                host::ChecksOp, host::FetchOp, host::ResultOp, host::RequireOp,
                tile::TensorMapOp, host::LaunchOp, host::ObserveOp>(
              [&](auto typed) {
                b.setInsertionPoint(op);
                b.setLoc(op->getLoc());
                emit(typed);
                op->erase();
              });
    return success();
  }

private:
  Value convert(Value value, Type type) {
    if (value.getType() == type)
      return value;
    return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
  }

  /// A memref whose first element is at `address`. `layout` is its sizes and
  /// then its strides.
  Value makeMemRef(MemRefType type, Value address, ArrayRef<Value> layout) {
    Location loc = b.getLoc();
    int64_t offset = type.getStridesAndOffset().second;
    offset = ShapedType::isStatic(offset) ? offset : 0;
    auto memref = MemRefDescriptor::poison(b, loc, converter.convertType(type));
    Value base = LLVM::IntToPtrOp::create(
        b, memref.getElementPtrType(),
        Value(Int(b, address) - Int(b, offset, 64) * getStoredBytes(type)));
    memref.setAllocatedPtr(b, loc, base);
    memref.setAlignedPtr(b, loc, base);
    memref.setConstantOffset(b, loc, offset);
    for (int64_t dim : llvm::seq(type.getRank())) {
      memref.setSize(b, loc, dim, layout[dim]);
      memref.setStride(b, loc, dim, layout[type.getRank() + dim]);
    }
    return convert(memref, type);
  }

  Value makeContiguous(MemRefType type, Value address, ArrayRef<Value> sizes) {
    SmallVector<Value> layout(sizes);
    layout.resize(2 * sizes.size());
    Int stride(b, 1, 64);
    for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
      layout[sizes.size() + dim] = stride;
      stride = stride * Int(b, sizes[dim]);
    }
    return makeMemRef(type, address, layout);
  }

  /// The sizes of `type`, with its dynamic ones taken from `dynamic` while any
  /// remain.
  SmallVector<Value> getShape(MemRefType type, ValueRange dynamic) {
    return llvm::map_to_vector(type.getShape(), [&](int64_t size) -> Value {
      if (ShapedType::isStatic(size) || dynamic.empty())
        return runtime.getInteger(size);
      Value next = dynamic.front();
      dynamic = dynamic.drop_front();
      // INT64_MIN would be mistaken for `ShapedType::kDynamic`.
      return Int::fromIndex(b, next).maxSigned(ShapedType::kDynamic + 1);
    });
  }

  /// The sizes of `memref`, followed by its strides.
  SmallVector<Value> getLayout(Value memref) {
    SmallVector<Value> layout;
    for (auto get : {getSize, getStride})
      for (int64_t dim :
           llvm::seq(cast<MemRefType>(memref.getType()).getRank()))
        layout.push_back(get(b, memref, dim));
    return layout;
  }

  Value scalarOnStack(Value scalar) {
    if (scalar.getType().isInteger(1))
      scalar = Int(b, scalar).cast(8);
    return runtime.onStack(
        convert(scalar, converter.convertType(scalar.getType())));
  }

  SmallVector<Value> getIntegers(ArrayRef<int64_t> values) {
    return llvm::map_to_vector(
        values, [&](int64_t value) { return runtime.getInteger(value); });
  }

  Value bindArray(BlockArgument argument, ValueRange dynamicSizes) {
    auto type = cast<MemRefType>(getCallerType(argument));
    TcElementType element = *getArrayElementType(type.getElementType());
    // The fields follow runtime::ArraySpec, and then each runtime::DimSpec.
    SmallVector<Value> spec =
        getIntegers({element.code, element.bits, written.contains(argument),
                     type.getLayout().isIdentity(), type.getRank()});
    SmallVector<int64_t> strides = type.getStridesAndOffset().first;
    SmallVector<Value> sizes = getShape(type, dynamicSizes);
    for (int64_t dim : llvm::seq(type.getRank())) {
      int64_t min = 0, max = INT64_MAX;
      for (RangeAttr range : getDeclaredRanges(argument))
        if (range.getDim() == dim)
          std::tie(min, max) = std::pair(range.getMin(), range.getMax());
      spec.push_back(sizes[dim]);
      spec.append(getIntegers({strides[dim], min, max}));
    }
    auto layoutType =
        LLVM::LLVMArrayType::get(b.getI64Type(), 2 * sizes.size());
    Value storage = runtime.reserve(layoutType);
    Value address = runtime.callForAddress(
        "tcrtBindArray", {runtime.getInteger(argument.getArgNumber()),
                          runtime.onStack(spec), storage});
    Value loaded = LLVM::LoadOp::create(b, layoutType, storage);
    SmallVector<Value> layout;
    for (int64_t index : llvm::seq(2 * type.getRank()))
      layout.push_back(LLVM::ExtractValueOp::create(b, loaded, index));
    auto own = cast<MemRefType>(argument.getType());
    if (own.getRank() == type.getRank())
      return makeMemRef(own, address, layout);
    // The last dimension holds the two parts of each complex number.
    layout.resize(type.getRank());
    layout.push_back(runtime.getInteger(2));
    return makeContiguous(own, address, layout);
  }

  void bind(BlockArgument argument) {
    b.setLoc(argument.getLoc());
    if (isa<MemRefType>(argument.getType())) {
      if (llvm::none_of(argument.getUsers(), llvm::IsaPred<host::ResultOp>))
        argument.replaceAllUsesWith(bindArray(argument, {}));
      return;
    }
    TcElementType element = *getArrayElementType(argument.getType());
    Type type = converter.convertType(argument.getType());
    SmallVector<Value> arguments =
        getIntegers({argument.getArgNumber(), element.code, element.bits});
    arguments.push_back(runtime.reserve(type));
    runtime.call("tcrtBindScalar", arguments);
    argument.replaceAllUsesWith(convert(
        LLVM::LoadOp::create(b, type, arguments.back()), argument.getType()));
  }

  LogicalResult upload(memref::GetGlobalOp op) {
    b.setLoc(op.getLoc());
    Value &constant = constants[op.getNameAttr()];
    if (constant && !written.contains(op))
      return success();
    FailureOr<ConstantData> data =
        readConstant(op, written.contains(op), symbols);
    if (failed(data))
      return failure();
    // The fields follow runtime::Constant. Its address is its identity.
    Value address = runtime.callForAddress(
        "tcrtGetConstant",
        runtime.onStack({data->isVariable ? runtime.getOwnString(data->bytes)
                                          : runtime.getString(data->bytes),
                         runtime.getInteger(data->bytes.size()),
                         runtime.getInteger(data->repeats)}));
    constant =
        makeContiguous(op.getType(), address, getShape(op.getType(), {}));
    return success();
  }

  void emit(memref::GetGlobalOp op) {
    op.replaceAllUsesWith(constants.at(op.getNameAttr()));
  }

  void emit(host::ResultOp op) {
    op.replaceAllUsesWith(
        bindArray(cast<BlockArgument>(op.getBuffer()), op.getSizes()));
  }

  void emit(memref::AllocOp op) {
    SmallVector<Value> sizes = getShape(op.getType(), op.getDynamicSizes());
    Value address = runtime.callForAddress(
        "tcrtAllocate",
        {runtime.getLocation(),
         runtime.getInteger(getStoredBytes(op.getType())),
         runtime.getInteger(sizes.size()), runtime.onStack(sizes)});
    op.replaceAllUsesWith(makeContiguous(op.getType(), address, sizes));
  }

  void emit(memref::DeallocOp op) {
    runtime.call("tcrtFree", Value(getAddress(b, op.getMemref())));
  }

  void emit(host::FetchOp op) {
    op.replaceAllUsesWith(runtime.callForAddress(
        "tcrtFetch", {runtime.getLocation(), getAddress(b, op.getSource())}));
  }

  void emit(host::RequireOp op) {
    runtime.require(op.getCondition(), op.getMessage(), op.getValues());
  }

  void emit(host::ChecksOp op) {
    std::string texts;
    for (auto [place, message] : llvm::zip(op.getLocations(), op.getMessages()))
      for (Attribute text : {place, message})
        texts.append(cast<StringAttr>(text).strref().split('\0').first)
            .push_back('\0');
    op.getRecord().replaceAllUsesWith(
        runtime.callForAddress("tcrtGetFailureRecord", {}));
    op.getFirst().replaceAllUsesWith(runtime.callForAddress(
        "tcrtDeclareChecks",
        {runtime.getString(texts), runtime.getInteger(texts.size())}));
  }

  void emit(tile::TensorMapOp op) {
    Value map = runtime.reserve(
        LLVM::LLVMArrayType::get(b.getI8Type(), sizeof(runtime::TensorMap)),
        alignof(runtime::TensorMap));
    SmallVector<Value> layout = getLayout(op.getMatrix());
    size_t rank = layout.size() / 2;
    if (!op.getWindow().empty()) {
      // The groups' channels, and any gaps between them, become one row.
      --rank;
      layout[rank - 1] =
          (Int(b, layout[rank - 1]) - 1) * Int(b, layout.end()[-2]) +
          Int(b, layout[rank]);
      layout.erase(layout.begin() + rank);
      layout.erase(layout.end() - 2);
      llvm::append_range(layout, op.getWindow());
    }
    tile::BufferType box = op.getType().getBox();
    Int usable = op.getUsable() ? Int(b, op.getUsable()) : Int(b, 1, 1);
    SmallVector<Value> arguments{runtime.getLocation(), map, usable.cast(64),
                                 getAddress(b, op.getMatrix())};
    arguments.append(getIntegers({box.getTile().getElementBytes(),
                                  int64_t(rank), !op.getWindow().empty()}));
    arguments.push_back(runtime.onStack(layout));
    arguments.append(
        getIntegers({box.getRows(), box.getColumns(), box.getSwizzle(),
                     box.getElementType().isTF32()}));
    runtime.call("tcrtEncodeTensorMap", arguments);
    op.replaceAllUsesWith(convert(map, op.getType()));
  }

  void emit(host::LaunchOp op) {
    SmallVector<Value> parameters;
    std::string parameterBytes;
    for (Value value : llvm::concat<Value>(op.getInputs(), op.getOutputs())) {
      if (isa<tile::TensorMapType>(value.getType())) {
        parameters.push_back(
            convert(value, converter.convertType(value.getType())));
        parameterBytes += char(sizeof(runtime::TensorMap));
        continue;
      }
      SmallVector<Value> scalars{value};
      if (auto type = dyn_cast<MemRefType>(value.getType())) {
        scalars = {getAddress(b, value)};
        SmallVector<Value> layout = getLayout(value);
        for (size_t field : tile::getPassedFields(type))
          scalars.push_back(layout[field]);
      }
      for (Value scalar : scalars) {
        parameters.push_back(scalarOnStack(scalar));
        parameterBytes += char(
            DataLayout().getTypeSize(converter.convertType(scalar.getType())));
      }
    }
    tile::KernelAttr kernel = tile::getKernelAttr(
        symbols.lookupNearestSymbolFrom(op, op.getKernel()));
    // The fields follow runtime::KernelInfo.
    Value info =
        runtime.onStack({runtime.getString(op.getKernel().getLeafReference()),
                         runtime.getInteger(kernel.getWarps() * kWarpSize, 32),
                         runtime.getInteger(kernel.getCluster(), 32),
                         runtime.getInteger(kernel.getSharedBytes(), 32),
                         runtime.getInteger(kernel.getDependentLaunch(), 32),
                         runtime.getInteger(kernel.getPersistent(), 32)});
    SmallVector<Value> work(op.getWork());
    work.resize(sizeof(runtime::KernelWork) / sizeof(int64_t),
                runtime.getInteger(0));
    runtime.call("tcrtLaunchKernel",
                 {runtime.getLocation(), info, runtime.onStack(work),
                  op.getBlocks(), runtime.onStack(parameters),
                  runtime.getString(parameterBytes)});
  }

  void emit(host::ObserveOp op) {
    SmallVector<Value> records;
    for (Value value : op.getValues()) {
      auto array = dyn_cast<MemRefType>(value.getType());
      TcElementType element = *getArrayElementType(getElementTypeOrSelf(value));
      // The fields follow runtime::ObservedValue.
      SmallVector<Value> record{array ? getAddress(b, value)
                                      : scalarOnStack(value)};
      record.append(
          getIntegers({array ? TC_DEVICE_CUDA : TC_DEVICE_CPU, element.code,
                       element.bits, array ? array.getRank() : 0}));
      if (array)
        record.append(getLayout(value));
      records.push_back(runtime.onStack(record));
    }
    runtime.call("tcrtObserve", {runtime.getInteger(op.getId()),
                                 runtime.getInteger(records.size()),
                                 runtime.onStack(records)});
  }

  ImplicitLocOpBuilder &b;
  RuntimeCalls &runtime;
  const LLVMTypeConverter &converter;
  DenseSet<Value> written;
  DenseMap<Attribute, Value> constants;
  SymbolTableCollection symbols;
};
} // namespace

LogicalResult tensorcore::lowerHostOps(func::FuncOp source,
                                       ImplicitLocOpBuilder &b,
                                       RuntimeCalls &runtime,
                                       const LLVMTypeConverter &converter) {
  return HostOpLowering(b, runtime, converter).lower(source);
}
