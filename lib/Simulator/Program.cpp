//===- Program.cpp - Kernels compiled for the host ------------------------===//
//
// Arithmetic and control flow stay as they are. Every other op becomes stores
// of its operands to the thread's frame, a call, and a load of its result.
// Pointers keep their address spaces, which is harmless: only simulated
// instructions dereference them.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Program.h"

#include "Simulator/Accumulators.h"
#include "Simulator/Decoder.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

static constexpr StringLiteral kExecuteSymbol = "tensorcore_sim_execute";
/// This prefix keeps kernels apart from the host's own symbols.
static constexpr StringLiteral kKernelPrefix = "tensorcore_sim_kernel_";

static void executeInstruction(Thread *thread, const DecodedOp *instruction) {
  thread->instruction = instruction;
  instruction->behavior(*thread);
}

static std::string describeOp(Operation *op) {
  std::string text = op->getName().getStringRef().str();
  if (auto loc = op->getLoc()->findInstanceOf<FileLineColLoc>())
    text += llvm::formatv(" at {0}:{1}:{2}", loc.getFilename().getValue(),
                          loc.getLine(), loc.getColumn());
  return text;
}

static llvm::Error makeRefusal(Operation *op, const Twine &reason) {
  return llvm::createStringError("cannot simulate " + describeOp(op) + ": " +
                                 reason);
}

namespace {
/// Builds one function of type `KernelFunction`.
class KernelTranslator {
public:
  KernelTranslator(Program &program, LLVM::LLVMFuncOp execute)
      : program(program), execute(execute), builder(execute),
        pointer(builder.getType<LLVM::LLVMPointerType>()) {}

  llvm::Error translate(LLVM::LLVMFuncOp kernel, int capability);

  bool communicates = false;

private:
  Region &cloneBody(LLVM::LLVMFuncOp kernel);
  void emitCall(Operation *op, const Decoder &decoder, Behavior behavior);
  Value offsetBy(Location loc, Value base, size_t bytes);

  Program &program;
  LLVM::LLVMFuncOp execute;
  OpBuilder builder;
  Type pointer;
  Value thread, operands, results;
};
} // namespace

Value KernelTranslator::offsetBy(Location loc, Value base, size_t bytes) {
  return LLVM::GEPOp::create(builder, loc, pointer, builder.getI8Type(), base,
                             LLVM::GEPArg(static_cast<int32_t>(bytes)));
}

/// Clones the kernel's body after an entry block that unpacks its parameters.
Region &KernelTranslator::cloneBody(LLVM::LLVMFuncOp kernel) {
  Location loc = kernel.getLoc();
  auto function = LLVM::LLVMFuncOp::create(
      builder, loc, (kKernelPrefix + kernel.getName()).str(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  {pointer, pointer, pointer, pointer}));
  Block *entry = function.addEntryBlock(builder);
  thread = entry->getArgument(0);
  operands = entry->getArgument(1);
  results = entry->getArgument(2);

  IRMapping mapping;
  kernel.getBody().cloneInto(&function.getBody(), mapping);
  builder.setInsertionPointToEnd(entry);
  SmallVector<Value> values;
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    Value value = LLVM::LoadOp::create(
        builder, loc, pointer,
        offsetBy(loc, entry->getArgument(3), index * sizeof(void *)));
    if (!kernel.getArgAttr(index, LLVM::LLVMDialect::getByValAttrName()))
      value = LLVM::LoadOp::create(builder, loc, type, value, /*alignment=*/1);
    values.push_back(value);
  }
  LLVM::BrOp::create(builder, loc, values, entry->getNextNode());
  return function.getBody();
}

void KernelTranslator::emitCall(Operation *op, const Decoder &decoder,
                                Behavior behavior) {
  Location loc = op->getLoc();
  builder.setInsertionPoint(op);
  for (auto [index, offset] : decoder.passed)
    LLVM::StoreOp::create(builder, loc, op->getOperand(index),
                          offsetBy(loc, operands, offset), /*alignment=*/1);
  program.instructions.push_back({std::move(behavior), describeOp(op)});
  Value instruction = LLVM::ConstantOp::create(
      builder, loc, builder.getI64Type(),
      reinterpret_cast<int64_t>(&program.instructions.back()));
  LLVM::CallOp::create(builder, loc, execute, ValueRange{thread, instruction});
  if (!decoder.isKept)
    for (Value result : op->getResults())
      result.replaceAllUsesWith(LLVM::LoadOp::create(
          builder, loc, result.getType(), results, /*alignment=*/1));
}

llvm::Error KernelTranslator::translate(LLVM::LLVMFuncOp kernel,
                                        int capability) {
  static const InstructionSet instructionSet;
  Region &body = cloneBody(kernel);
  DenseSet<Value> handles = isolateAccumulators(body);

  // Decoding comes first, while every op is still well typed.
  std::vector<std::tuple<Operation *, Decoder, Behavior>> decoded;
  for (Block &block : llvm::drop_begin(body)) {
    for (Operation &op : block) {
      Decoder decoder(op, capability, handles);
      Behavior behavior = instructionSet.decode(&op, decoder);
      if (!decoder.refusal.empty())
        return makeRefusal(&op, decoder.refusal);
      communicates |= decoder.communicates;
      decoded.emplace_back(&op, std::move(decoder), std::move(behavior));
    }
  }

  for (Value handle : handles)
    handle.setType(builder.getI64Type());
  for (auto &[op, decoder, behavior] : decoded) {
    if (behavior)
      emitCall(op, decoder, std::move(behavior));
    if (!decoder.isKept)
      op->erase();
  }
  return llvm::Error::success();
}

static CompiledKernel readLaunchBounds(LLVM::LLVMFuncOp kernel) {
  auto getVolume = [&](StringRef name) -> std::optional<int64_t> {
    if (auto sides = kernel->getAttrOfType<DenseI32ArrayAttr>(name))
      return llvm::product_of(sides.asArrayRef());
    return std::nullopt;
  };
  CompiledKernel compiled;
  compiled.maxThreads = getVolume(NVVM::NVVMDialect::getMaxntidAttrName());
  compiled.exactThreads = getVolume(NVVM::NVVMDialect::getReqntidAttrName());
  compiled.clusterSize = getVolume(NVVM::NVVMDialect::getClusterDimAttrName());
  for (unsigned index = 0; index < kernel.getNumArguments(); ++index)
    if (kernel.getArgAttr(index, LLVM::LLVMDialect::getByValAttrName()))
      compiled.tensorMaps.push_back(index);
  return compiled;
}

static bool isDynamicSharedMemory(Operation *op) {
  auto global = dyn_cast<LLVM::GlobalOp>(op);
  return global && global.getAddrSpace() == NVVM::NVVMMemorySpace::Shared &&
         Decoder::getBytes(global.getType()) == 0;
}

llvm::Expected<std::unique_ptr<Program>>
sim::compileProgram(gpu::GPUModuleOp module, int capability) {
  registerBuiltinDialectTranslation(*module.getContext());
  registerLLVMDialectTranslation(*module.getContext());
  OwningOpRef<ModuleOp> host = ModuleOp::create(module.getLoc());
  auto builder = OpBuilder::atBlockEnd(host->getBody());
  auto execute = LLVM::LLVMFuncOp::create(
      builder, module.getLoc(), kExecuteSymbol,
      LLVM::LLVMFunctionType::get(
          builder.getType<LLVM::LLVMVoidType>(),
          {builder.getType<LLVM::LLVMPointerType>(), builder.getI64Type()}));

  auto program = std::make_unique<Program>();
  for (Operation &op : *module.getBody()) {
    if (isDynamicSharedMemory(&op))
      continue;
    auto kernel = dyn_cast<LLVM::LLVMFuncOp>(op);
    if (!kernel || kernel.isExternal() ||
        !kernel->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()))
      return makeRefusal(
          &op, "a module may hold only kernels and dynamic shared memory");
    KernelTranslator translator(*program, execute);
    if (llvm::Error error = translator.translate(kernel, capability))
      return error;
    CompiledKernel &compiled = program->kernels[kernel.getName()];
    compiled = readLaunchBounds(kernel);
    compiled.communicates = translator.communicates;
  }

  // Simulated instructions take most of the time, so optimizing their callers
  // does not pay.
  if (llvm::Error error =
          HostJIT::create(
              *host,
              {{kExecuteSymbol, reinterpret_cast<void *>(executeInstruction)}},
              /*optLevel=*/0)
              .moveInto(program->jit))
    return error;
  for (auto &[name, kernel] : program->kernels)
    if (llvm::Error error =
            program->jit->lookup<KernelFunction>((kKernelPrefix + name).str())
                .moveInto(kernel.function))
      return error;
  return program;
}
