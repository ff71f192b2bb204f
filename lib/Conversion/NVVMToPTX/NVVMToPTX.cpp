//===- NVVMToPTX.cpp - From the LLVM dialect to PTX -----------------------===//

#include "Conversion/NVVMToPTX/PTX.h"
#include "Conversion/Passes.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Support/Optimize.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_NVVMTOPTXPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// Marks inline PTX as convergent, which MLIR cannot express. Otherwise LLVM
/// copies a `.aligned` instruction into both sides of a branch on the lane, and
/// the warp hangs.
static void markAssemblyConvergent(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *call = dyn_cast<llvm::CallInst>(&instruction);
          call && call->isInlineAsm())
        call->setConvergent();
}

/// LLVM lets a narrow store drop the upper bits of its register. If that
/// register holds a float, ptxas 13.0 converts the value to an integer instead.
/// An explicit `cvt` before the store keeps the bits.
static void separateTruncations(llvm::Module &module) {
  for (llvm::Function &function : module) {
    for (llvm::Instruction &instruction : llvm::instructions(function)) {
      auto *store = dyn_cast<llvm::StoreInst>(&instruction);
      auto *narrow =
          store ? dyn_cast<llvm::TruncInst>(store->getValueOperand()) : nullptr;
      if (!narrow || !narrow->getType()->isIntegerTy())
        continue;
      unsigned from = narrow->getSrcTy()->getIntegerBitWidth();
      if (from != 32 && from != 64)
        continue;
      llvm::IRBuilder<> b(store);
      unsigned to = narrow->getType()->isIntegerTy(32) ? 32 : 16;
      auto *convert = llvm::InlineAsm::get(
          llvm::FunctionType::get(b.getIntNTy(to), narrow->getSrcTy(), false),
          llvm::formatv("cvt.u{0}.u{1} $0, $1;", to, from).str(),
          llvm::formatv("={0},{1}", to == 32 ? 'r' : 'h',
                        from == 64 ? 'l' : 'r')
              .str(),
          /*hasSideEffects=*/false);
      if (narrow->getType()->getIntegerBitWidth() <= to)
        store->setOperand(
            0, b.CreateTrunc(b.CreateCall(convert, narrow->getOperand(0)),
                             narrow->getType()));
    }
  }
}

namespace {
/// Some kernels, with all that a thread needs to compile them.
struct Part {
  void compile() {
    markAssemblyConvergent(*module);
    optimize(*module, *machine, /*optLevel=*/3);
    separateTruncations(*module);
    llvm::raw_svector_ostream out(ptx);
    llvm::legacy::PassManager passes;
    if (!machine->addPassesToEmitFile(passes, out, nullptr,
                                      llvm::CodeGenFileType::AssemblyFile))
      passes.run(*module);
  }

  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
  SmallString<0> ptx;
};
} // namespace

/// Gives each kernel of a whole model a module of its own, with the
/// declarations. Returns none if there are few, or if they share a definition.
static SmallVector<OwningOpRef<gpu::GPUModuleOp>>
splitKernels(gpu::GPUModuleOp kernels) {
  constexpr size_t kMinKernels = 8;
  SmallVector<Operation *> own, shared;
  for (Operation &op : *kernels.getBody())
    (tile::getKernelAttr(&op) ? own : shared).push_back(&op);
  if (own.size() < kMinKernels || !llvm::all_of(shared, [](Operation *op) {
        auto global = dyn_cast<LLVM::GlobalOp>(op);
        return global && !global.getValueOrNull() &&
               !global.getInitializerBlock() &&
               global.getLinkage() == LLVM::Linkage::External;
      }))
    return {};
  return llvm::map_to_vector(own, [&](Operation *kernel) {
    OwningOpRef<gpu::GPUModuleOp> part = kernels.cloneWithoutRegions();
    Block &body = part->getBodyRegion().emplaceBlock();
    for (Operation *op : shared)
      body.push_back(op->clone());
    body.push_back(kernel->clone());
    return part;
  });
}

/// Joins PTX modules that differ only in their kernels.
static std::string joinPTX(ArrayRef<Part> parts) {
  llvm::SetVector<StringRef> header;
  std::string kernels;
  for (const Part &part : parts) {
    size_t start = part.ptx.find(".visible .entry");
    for (StringRef line : llvm::split(part.ptx.substr(0, start), '\n'))
      if (line.starts_with("."))
        header.insert(line);
    kernels += part.ptx.substr(start);
  }
  return "\n" + llvm::join(header, "\n") + "\n\n" + kernels;
}

llvm::Expected<std::string> tensorcore::emitPTX(gpu::GPUModuleOp kernels,
                                                const Chip &chip) {
  initializeBackEnds();
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string message;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, message);
  if (!target)
    return llvm::createStringError(message);
  std::string features = "+ptx" + std::to_string(chip.ptxVersion);
  if (ArrayAttr targets = kernels.getTargetsAttr())
    features = cast<NVVM::NVVMTargetAttr>(targets[0]).getFeatures();

  // Only LLVM's work runs in parallel, as MLIR's context may be
  // single-threaded.
  SmallVector<OwningOpRef<gpu::GPUModuleOp>> split = splitKernels(kernels);
  std::vector<Part> parts(std::max<size_t>(split.size(), 1));
  for (auto [index, part] : llvm::enumerate(parts)) {
    part.machine.reset(
        target->createTargetMachine(triple, chip.name, features, {}, {}, {},
                                    llvm::CodeGenOptLevel::Aggressive));
    if (llvm::Error error =
            translateAndOptimize(split.empty() ? kernels : *split[index],
                                 part.context, *part.machine, /*optLevel=*/0)
                .moveInto(part.module))
      return error;
  }
  if (split.empty()) {
    parts[0].compile();
  } else {
    llvm::DefaultThreadPool pool;
    for (Part &part : parts)
      pool.async([&part] { part.compile(); });
    pool.wait();
  }
  if (parts[0].ptx.empty())
    return llvm::createStringError("this LLVM cannot write PTX");
  return split.empty() ? std::string(parts[0].ptx) : joinPTX(parts);
}

std::vector<std::string> tensorcore::getKernelNames(gpu::GPUModuleOp kernels) {
  std::vector<std::string> names;
  for (Operation &op : *kernels.getBody())
    if (tile::getKernelAttr(&op))
      names.push_back(SymbolTable::getSymbolName(&op).str());
  return names;
}

int64_t tensorcore::getSharedBytes(gpu::GPUModuleOp kernels) {
  int64_t max = 0;
  for (Operation &op : *kernels.getBody())
    if (tile::KernelAttr kernel = tile::getKernelAttr(&op))
      max = std::max<int64_t>(max, kernel.getSharedBytes());
  return max;
}

int tensorcore::readPTXVersion(StringRef ptx) {
  auto [major, minor] = ptx.split("\n.version ").second.split('.');
  int version = 0;
  major.getAsInteger(10, version);
  return 10 * version + (minor.front() - '0');
}

static gpu::GPUModuleOp findKernels(ModuleOp module) {
  for (auto kernels : module.getOps<gpu::GPUModuleOp>())
    if (!getKernelNames(kernels).empty())
      return kernels;
  return nullptr;
}

OwningOpRef<gpu::GPUModuleOp> tensorcore::takeKernels(ModuleOp module) {
  if (gpu::GPUModuleOp kernels = findKernels(module)) {
    kernels->remove();
    return kernels;
  }
  OpBuilder b(module.getContext());
  return gpu::GPUModuleOp::create(b, module.getLoc(), "kernels");
}

namespace {
struct NVVMToPTX : tensorcore::impl::NVVMToPTXPassBase<NVVMToPTX> {
  void runOnOperation() override {
    while (gpu::GPUModuleOp kernels = findKernels(getOperation())) {
      FailureOr<const Chip *> chip = tile::getChip(kernels);
      if (failed(chip))
        return signalPassFailure();
      auto ptx = emitPTX(kernels, **chip);
      if (!ptx) {
        emitError(kernels.getLoc(), llvm::toString(ptx.takeError()));
        return signalPassFailure();
      }
      OpBuilder b(kernels);
      Attribute object = gpu::ObjectAttr::get(kernels.getTargetsAttr()[0],
                                              gpu::CompilationTarget::Assembly,
                                              b.getStringAttr(*ptx));
      gpu::BinaryOp::create(b, kernels.getLoc(), kernels.getName(), nullptr,
                            ArrayRef(object));
      kernels.erase();
    }
  }
};
} // namespace
