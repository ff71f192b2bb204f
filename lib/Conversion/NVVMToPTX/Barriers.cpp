//===- Barriers.cpp - mbarriers without needless branches -----------------===//

#include "Conversion/NVVMToPTX/Barriers.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

void tile::insertPTX(Operation *before, StringRef ptx, ValueRange operands) {
  std::string constraints;
  for (Type type : operands.getTypes()) {
    auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
    bool isGlobal =
        pointer && pointer.getAddressSpace() == NVVM::NVVMMemorySpace::Global;
    constraints += isGlobal ? "l," : type.isInteger(1) ? "b," : "r,";
  }
  OpBuilder b(before);
  LLVM::InlineAsmOp::create(
      b, before->getLoc(), Type(), operands, ptx, constraints + "~{memory}",
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
}

/// Turns a branch around an arrival into a predicate. LLVM may merge such a
/// branch with the end of a loop, and ptxas then takes that loop for divergent
/// and keeps none of its values in uniform registers.
static void predicate(NVVM::MBarrierArriveOp arrive) {
  Block *block = arrive->getBlock(), *before = block->getSinglePredecessor();
  auto branch =
      before ? dyn_cast<LLVM::CondBrOp>(before->getTerminator()) : nullptr;
  auto join = dyn_cast<LLVM::BrOp>(arrive->getNextNode());
  if (!branch || !join || branch.getTrueDest() != block ||
      branch.getFalseDest() != join.getDest() ||
      join.getDest()->getNumArguments() > 0 || arrive.getCount() ||
      !llvm::all_of(
          llvm::make_range(block->begin(), arrive->getIterator()),
          [](Operation &op) { return isPure(&op) || isa<NVVM::MapaOp>(op); }))
    return;
  bool isRemote =
      cast<LLVM::LLVMPointerType>(arrive.getAddr().getType())
          .getAddressSpace() == NVVM::NVVMMemorySpace::SharedCluster;
  insertPTX(arrive,
            llvm::formatv("@$1 mbarrier.arrive.shared{0}.b64 _, [$0];",
                          isRemote ? "::cluster" : "")
                .str(),
            {arrive.getAddr(), branch.getCondition()});
  arrive.erase();
  before->getOperations().splice(before->end(), block->getOperations());
  branch.erase();
  block->erase();
}

/// A time limit of zero stands for none.
static void expandWait(NVVM::MBarrierTryWaitParityOp wait) {
  if (!matchPattern(wait.getTicks(), m_Zero()))
    return;
  insertPTX(wait,
            "{\n\t.reg .pred done;\n\tretry:\n"
            "\tmbarrier.try_wait.parity.shared.b64 done, [$0], $1;\n"
            "\t@!done bra retry;\n\t}",
            {wait.getAddr(), wait.getPhase()});
  wait.erase();
}

void tile::expandBarriers(Operation *kernel) {
  kernel->walk(expandWait);
  SmallVector<NVVM::MBarrierArriveOp> arrivals;
  kernel->walk([&](NVVM::MBarrierArriveOp op) { arrivals.push_back(op); });
  llvm::for_each(arrivals, predicate);
}
