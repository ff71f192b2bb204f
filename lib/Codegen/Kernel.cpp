//===- Kernel.cpp - From host code to a kernel and its launch -------------===//

#include "Codegen/Kernel.h"

#include "Builder/Scalars.h"
#include "Builder/Types.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static gpu::GPUModuleOp getKernelModule(ModuleOp parent, const Chip &chip) {
  for (auto kernels : parent.getOps<gpu::GPUModuleOp>())
    if (llvm::any_of(*kernels.getBody(),
                     [](Operation &op) { return getKernelAttr(&op); }))
      return kernels;

  OpBuilder b(parent.getContext());
  Attribute target = NVVM::NVVMTargetAttr::get(
      b.getContext(), /*optLevel=*/3, "nvptx64-nvidia-cuda", chip.name,
      "+ptx" + std::to_string(chip.ptxVersion));
  auto kernels = gpu::GPUModuleOp::create(b, parent.getLoc(), "kernels",
                                          ArrayRef<Attribute>(target));
  SymbolTable(parent).insert(kernels, parent.getBody()->begin());
  return kernels;
}

/// Gives `kernel` a parameter for each host value that it uses, or its own copy
/// of a constant. Returns the launch's inputs and outputs.
static std::array<SmallVector<Value>, 2> isolate(gpu::GPUFuncOp kernel,
                                                 ArrayRef<Value> written) {
  Region &body = kernel.getBody();
  llvm::MapVector<Value, SmallVector<OpOperand *>> uses;
  body.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (!body.isAncestor(use.get().getParentRegion()))
        uses[use.get()].push_back(&use);
  });
  auto replace = [&](Value value, Value own) {
    for (OpOperand *use : uses.find(value)->second)
      use->set(own);
  };
  auto b = OpBuilder::atBlockBegin(&body.front());
  SmallVector<Value> inputs, outputs;
  for (Value value : llvm::make_first_range(uses)) {
    if (matchPattern(value, m_Constant()))
      replace(value, b.clone(*value.getDefiningOp())->getResult(0));
    else
      (llvm::is_contained(written, value) ? outputs : inputs).push_back(value);
  }
  for (Value value : llvm::concat<Value>(inputs, outputs))
    replace(value, body.addArgument(value.getType(), kernel.getLoc()));
  kernel.setFunctionType(b.getFunctionType(body.getArgumentTypes(), {}));
  return {inputs, outputs};
}

static StringAttr insertOnce(gpu::GPUModuleOp module, gpu::GPUFuncOp kernel) {
  for (auto other : module.getOps<gpu::GPUFuncOp>()) {
    if (other == kernel || getKernelAttr(other) != getKernelAttr(kernel) ||
        !OperationEquivalence::isRegionEquivalentTo(
            &other.getBody(), &kernel.getBody(),
            OperationEquivalence::IgnoreLocations))
      continue;
    kernel.erase();
    return other.getNameAttr();
  }
  kernel->remove();
  return SymbolTable(module).insert(kernel);
}

/// The bytes that a launch accesses. An element counts once, however many
/// indices reach it.
static Int countBytes(ImplicitLocOpBuilder &b, ArrayRef<Value> inputs,
                      ArrayRef<Value> outputs, const KernelSpec &spec) {
  SetVector<Value> arrays(llvm::from_range, spec.alsoRead);
  for (Value value : llvm::concat<const Value>(inputs, outputs)) {
    if (auto map = value.getDefiningOp<TensorMapOp>())
      value = map.getMatrix();
    if (isa<MemRefType>(value.getType()) &&
        !llvm::is_contained(spec.rarelyRead, value))
      arrays.insert(value);
  }
  Int bytes(b, 0, 64);
  for (Value array : arrays) {
    auto type = cast<MemRefType>(array.getType());
    Int count(b, 1, 64), span = count;
    for (int64_t dim : llvm::seq(type.getRank())) {
      Int size = getSize(b, array, dim), stride = getStride(b, array, dim);
      count = count * size;
      span = span + (size - 1) * stride.maxSigned(stride * -1);
    }
    bytes = bytes + (count < span).select(count, span) * getStoredBytes(type);
  }
  return bytes;
}

void KernelSpec::setThreads(int64_t warps, Int threads, int64_t sharedBytes,
                            int64_t blocksPerSM) {
  blocks = threads.divideCeil(warps * kWarpSize);
  attributes = KernelAttr::get(blocks.getContext(), warps, /*cluster=*/1,
                               sharedBytes, chip.has(Feature::DependentLaunch),
                               blocksPerSM, /*persistent=*/false);
}

void KernelSpec::setSchedule(const Schedule &schedule,
                             const Resources &resources, Int count,
                             bool persistent) {
  blocks = count;
  attributes = KernelAttr::get(
      blocks.getContext(),
      resources.consumerWarps + resources.planRegisters(schedule).producerWarps,
      schedule.getLaunchClusterSize(), resources.getSharedBytes(),
      chip.has(Feature::DependentLaunch), schedule.blocksPerSM, persistent);
}

void tensorcore::emitForEachIndex(ImplicitLocOpBuilder &b, KernelSpec spec,
                                  int64_t warps, Int count,
                                  function_ref<void(Int)> body) {
  spec.setThreads(warps, count);
  emitKernel(b, spec, [&] {
    awaitPriorKernel(b, spec.chip);
    Int index = Int(b, tile::BlockIdOp::create(b).getId()).cast(64) *
                    (warps * kWarpSize) +
                Int(b, tile::ThreadIdOp::create(b)).cast(64);
    emitIf(b, index < count, [&] { body(index); });
  });
}

void tensorcore::clearCounters(ImplicitLocOpBuilder &b, const Chip &chip,
                               Value counters) {
  KernelSpec spec{"clear_counters", chip, {counters}};
  spec.reusable = true;
  emitForEachIndex(
      b, spec, /*warps=*/4, getSize(b, counters, 0), [&](Int index) {
        PutOp::create(b, Value(index.like(0)), counters, Value(index));
      });
}

void tensorcore::awaitPriorKernel(ImplicitLocOpBuilder &b, const Chip &chip) {
  if (chip.has(Feature::DependentLaunch))
    AwaitPriorKernelOp::create(b);
}

Int tensorcore::areSettled(ImplicitLocOpBuilder &b, const Chip &chip,
                           ValueRange arrays) {
  return chip.has(Feature::DependentLaunch)
             ? Int(b, IsSettledOp::create(b, arrays))
             : Int(b, 0, /*bits=*/1);
}

Value tensorcore::allocateBuffers(ImplicitLocOpBuilder &b, int64_t count,
                                  const SharedTile &tile, Type element) {
  return AllocOp::create(
      b, ArrayType::get(b.getContext(), count, BufferType::get(tile, element)),
      IntegerAttr());
}

Value tensorcore::allocateBarriers(ImplicitLocOpBuilder &b, int64_t count,
                                   int64_t arrivals) {
  return BarriersOp::create(b, BarriersType::get(b.getContext(), count),
                            arrivals, IntegerAttr());
}

void tensorcore::clearRows(ImplicitLocOpBuilder &b, Value buffer, int64_t first,
                           int64_t warps) {
  auto type = cast<BufferType>(buffer.getType());
  SharedTile tile = type.getTile();
  int64_t width = kVectorBytes / tile.getElementBytes(),
          perRow = tile.shape.column / width;
  SmallVector<Value> zeros(width,
                           emitZero(b, getStorageType(type.getElementType())));
  emitLoop(b, Int(b, ThreadIdOp::create(b)) + first * perRow,
           Int(b, tile.shape.row * perRow), warps * kWarpSize, [&](Int vector) {
             BufferPutOp::create(b, zeros, buffer, vector / perRow,
                                 vector % perRow * width);
           });
}

void tensorcore::syncFirstWarps(ImplicitLocOpBuilder &b, int64_t warps) {
  // A producer is done with the block's own barrier after the setup. A higher
  // one would limit the blocks that share an SM.
  NamedBarrierOp::create(b, Int(b, 0), warps, /*arrive=*/false);
}

Value tensorcore::loadElement(ImplicitLocOpBuilder &b, Value memref,
                              ValueRange indices) {
  Type element = getElementTypeOrSelf(memref);
  return GetOp::create(b, element, memref, indices).getResult(0);
}

SmallVector<Value> tensorcore::widenIndices(ArrayRef<Int> indices) {
  return llvm::map_to_vector(indices,
                             [](Int index) -> Value { return index.cast(64); });
}

Int tensorcore::loadInt(ImplicitLocOpBuilder &b, Value memref,
                        ArrayRef<Int> indices) {
  return {b, loadElement(b, memref, widenIndices(indices))};
}

void tensorcore::storeElements(ImplicitLocOpBuilder &b, ValueRange elements,
                               Value memref, ArrayRef<Int> indices) {
  PutOp::create(b, elements, memref, widenIndices(indices));
}

Value tensorcore::allocateWorkspace(ImplicitLocOpBuilder &b,
                                    ArrayRef<Int> sizes, Type element) {
  return memref::AllocOp::create(
      b,
      llvm::map_to_vector(
          sizes, [](Int size) { return size.cast(64).toMixedIndex(); }),
      element);
}

void tensorcore::emitKernel(ImplicitLocOpBuilder &b, const KernelSpec &spec,
                            function_ref<void()> body) {
  gpu::GPUModuleOp module = getKernelModule(
      b.getBlock()->getParent()->getParentOfType<ModuleOp>(), spec.chip);
  gpu::GPUFuncOp kernel;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(module.getBody());
    kernel = gpu::GPUFuncOp::create(b, spec.name, b.getFunctionType({}, {}));
    kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
    setKernelAttr(kernel, spec.attributes);
    b.setInsertionPointToStart(&kernel.front());
    body();
    gpu::ReturnOp::create(b);
  }
  reportChecks(b, kernel);
  auto [inputs, outputs] = isolate(kernel, spec.outputs);
  auto name = FlatSymbolRefAttr::get(insertOnce(module, kernel));
  SmallVector<Value> work{countBytes(b, inputs, outputs, spec)};
  work.append(spec.mmaWork);
  host::LaunchOp::create(b, SymbolRefAttr::get(module.getNameAttr(), name),
                         spec.blocks, inputs, outputs, work, spec.reusable);
}
