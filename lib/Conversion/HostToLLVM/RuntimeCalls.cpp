//===- RuntimeCalls.cpp - Calls from host code to the runtime -------------===//

#include "RuntimeCalls.h"

#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Dialect/Tile/IR/Registers.h"
#include "tensorcore/Runtime/Device.h"
#include "tensorcore/Support/Arrays.h"

using namespace mlir;
using namespace mlir::tensorcore;

static Value constant(ImplicitLocOpBuilder &b, int64_t value, unsigned bits) {
  return LLVM::ConstantOp::create(b, b.getIntegerType(bits), value);
}

Value RuntimeCalls::emitCall(StringRef name, Type result, ValueRange rest) {
  SmallVector<Value> arguments{call};
  llvm::append_range(arguments, rest);
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder detached(b.getContext());
    callee = LLVM::LLVMFuncOp::create(
        detached, detached.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(
            result ? result : LLVM::LLVMVoidType::get(b.getContext()),
            llvm::to_vector(ValueRange(arguments).getTypes())));
    symbols.insert(callee);
  }
  return LLVM::CallOp::create(b, callee, arguments).getResult();
}

Value RuntimeCalls::getConstant(StringRef name, Type type, Attribute value) {
  OpBuilder detached(b.getContext());
  auto global = LLVM::GlobalOp::create(detached, b.getLoc(), type,
                                       /*isConstant=*/true,
                                       LLVM::Linkage::Private, name, value);
  symbols.insert(global);
  return LLVM::AddressOfOp::create(b, global);
}

Value RuntimeCalls::getIntegers(ArrayRef<int64_t> values) {
  return getConstant("integers",
                     LLVM::LLVMArrayType::get(b.getI64Type(), values.size()),
                     b.getI64TensorAttr(values));
}

Value RuntimeCalls::spill(ValueRange values) {
  Value packed = tile::packRegisters(b, values);
  Value slot = LLVM::AllocaOp::create(b, getPointerType(), packed.getType(),
                                      constant(b, 1, 32));
  LLVM::StoreOp::create(b, packed, slot);
  return slot;
}

void RuntimeCalls::expectArguments(int64_t count) {
  emitCall("tcrtExpectArguments", Type(), constant(b, count, 64));
}

Value RuntimeCalls::bindArgument(int64_t index, MemRefType type, bool written) {
  TcElementType element = *getArrayElementType(type.getElementType());
  // The layout of runtime::ArgumentSpec.
  SmallVector<int64_t> spec{element.code, element.bits, written,
                            type.getRank()};
  llvm::append_range(spec, type.getShape());
  llvm::append_range(spec, type.getStridesAndOffset().first);
  return emitCall("tcrtBindArgument", getPointerType(),
                  {constant(b, index, 64), getIntegers(spec)});
}

Value RuntimeCalls::encodeTensorMap(Value data, MemRefType matrix,
                                    tile::BufferType box) {
  Value map = LLVM::AllocaOp::create(
      b, getPointerType(), b.getI8Type(),
      constant(b, sizeof(runtime::TensorMap), 32), alignof(runtime::TensorMap));
  int64_t bytes = box.getTile().elementBytes;
  int64_t rows = matrix.getDimSize(0), columns = matrix.getDimSize(1);
  // The stride of a single row is never used, but must be a legal one.
  int64_t stride = rows > 1 ? matrix.getStridesAndOffset().first[0] * bytes
                            : llvm::alignTo(columns * bytes, kVectorBytes);
  emitCall(
      "tcrtEncodeTensorMap", Type(),
      {map, data, constant(b, bytes, 32), constant(b, box.getSwizzle(), 32),
       constant(b, matrix.getRank(), 32), getIntegers({columns, rows}),
       getIntegers({stride}), getIntegers({box.getColumns(), box.getRows()})});
  return map;
}

void RuntimeCalls::launch(StringRef name, tile::KernelAttr kernel, Value blocks,
                          ValueRange parameters) {
  StringAttr text = b.getStringAttr(name.str() + '\0');
  // The layout of runtime::KernelInfo.
  Value info = spill(
      {getConstant("name", LLVM::LLVMArrayType::get(b.getI8Type(), text.size()),
                   text),
       constant(b, kernel.getWarps() * kWarpSize, 32),
       constant(b, kernel.getCluster(), 32),
       constant(b, kernel.getSharedBytes(), 32),
       constant(b, kernel.getDependentLaunch(), 32)});
  emitCall("tcrtLaunch", Type(), {info, blocks, spill(parameters)});
}
