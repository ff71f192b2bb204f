//===- ExpandPTX.cpp - Our thread ops as inline PTX -----------------------===//

#include "Conversion/NVVMToPTX/Barriers.h"
#include "Conversion/NVVMToPTX/Peepholes.h"
#include "Conversion/Passes.h"
#include "Dialect/Tile/IR/Registers.h"
#include "Dialect/Tile/IR/Tile.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_EXPANDPTXPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static StringRef getConstraint(Type type) {
  if (type.isInteger())
    return type.isInteger(1) ? "b" : type.isInteger(32) ? "r" : "l";
  return type.isF32() ? "f" : "d";
}

/// Replaces `op` by inline PTX that updates `acc` in place. Those n registers
/// are $0 to $(n-1), and `inputs` start at $(2n). `ordered` adds a memory
/// clobber, which keeps the instruction in order with memory accesses.
static LogicalResult replaceWithPTX(PatternRewriter &rewriter, Operation *op,
                                    StringRef ptx, SmallVector<Value> acc,
                                    ValueRange inputs = {},
                                    bool ordered = true) {
  SmallVector<std::string> constraints(
      acc.size(), ("=" + getConstraint(acc[0].getType())).str());
  for (size_t index : llvm::seq(acc.size()))
    constraints.push_back(std::to_string(index));
  for (Value input : inputs)
    constraints.emplace_back(getConstraint(input.getType()));
  if (ordered)
    constraints.emplace_back("~{memory}");
  llvm::append_range(acc, inputs);
  rewriter.replaceOpWithNewOp<LLVM::InlineAsmOp>(
      op, op->getResult(0).getType(), acc, ptx, llvm::join(constraints, ","),
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  return success();
}

template <typename OpType>
static SmallVector<Value> unpackAcc(PatternRewriter &rewriter, OpType op) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  return unpackRegisters(b, op.getAccumulator());
}

/// Formats a list of asm operands, such as "{$4, $5}".
static std::string listOperands(size_t first, size_t count) {
  auto names = llvm::map_range(llvm::seq(first, first + count), [](size_t i) {
    return "$" + std::to_string(i);
  });
  return "{" + llvm::join(names, ", ") + "}";
}

static std::string spellType(Type type) {
  std::string name = getName(*getHardwareType(type)).str();
  return type.isSignlessInteger() ? "s" + name.substr(1) : name;
}

static LogicalResult expandMma(MmaSyncOp op, PatternRewriter &rewriter) {
  size_t acc = op.getC().size(), a = op.getA().size(), b = op.getB().size();
  auto inputs = llvm::to_vector(llvm::concat<Value>(op.getA(), op.getB()));
  // The registers of four lanes make up one column of B.
  int64_t k =
      4 * int64_t(b) * std::max<int64_t>(1, 4 / getByteWidth(op.getTypeA()));
  std::string ptx =
      llvm::formatv("mma{0}.sync.aligned.m16n8k{1}.row.col.{2}.{3}.{4}.{2} "
                    "{5}, {6}, {7}, {5}",
                    op.getMetadata() ? ".sp::ordered_metadata" : "", k,
                    spellType(op.getC()[0].getType()), spellType(op.getTypeA()),
                    spellType(op.getTypeB()), listOperands(0, acc),
                    listOperands(2 * acc, a), listOperands(2 * acc + a, b));
  if (op.getMetadata()) {
    ptx += llvm::formatv(", ${0}, {1}", 2 * acc + a + b, op.getSelector());
    inputs.push_back(op.getMetadata());
  }
  return replaceWithPTX(rewriter, op, ptx + ";", op.getC(), inputs,
                        /*ordered=*/false);
}

static LogicalResult expandWgmma(WgmmaOp op, PatternRewriter &rewriter) {
  SmallVector<Value> acc = unpackAcc(rewriter, op);
  size_t next = 2 * acc.size();
  SmallVector<Value> inputs(op.getWords());
  std::string a = op.getA() ? "$" + std::to_string(next)
                            : listOperands(next, inputs.size());
  if (op.getA())
    inputs.push_back(op.getA());
  inputs.push_back(op.getB());
  int64_t bytes = getByteWidth(op.getTypeA());
  std::string ptx = llvm::formatv(
      "wgmma.mma_async{0}.sync.aligned.m64n{1}k{2}.{3}.{4}.{5} {6}, {7}, ${8}",
      op.getMetadata() ? ".sp" : "", 2 * acc.size(),
      (op.getMetadata() ? 64 : 32) / bytes, spellType(acc[0].getType()),
      spellType(op.getTypeA()), spellType(op.getTypeB()),
      listOperands(0, acc.size()), a, next + inputs.size() - 1);
  if (op.getMetadata()) {
    ptx += llvm::formatv(", ${0}, {1}", next + 2, op.getSelector());
    inputs.push_back(op.getMetadata());
  }
  ptx += llvm::formatv(", ${0}", next + inputs.size());
  inputs.push_back(op.getAccumulate());
  // Float operands take `imm-scale`, and 16-bit ones also take `imm-trans`.
  if (!op.getTypeA().isInteger())
    ptx += ", 1, 1";
  if (bytes == 2 && op.getA())
    ptx += op.getTransposeA() ? ", 1" : ", 0";
  if (bytes == 2)
    ptx += op.getTransposeB() ? ", 1" : ", 0";
  return replaceWithPTX(rewriter, op, ptx + ";", acc, inputs);
}

static LogicalResult expandFence(WgmmaFenceOp op, PatternRewriter &rewriter) {
  return replaceWithPTX(rewriter, op, "wgmma.fence.sync.aligned;",
                        unpackAcc(rewriter, op), op.getWords());
}

static LogicalResult expandWait(WgmmaWaitOp op, PatternRewriter &rewriter) {
  return replaceWithPTX(
      rewriter, op,
      llvm::formatv("wgmma.wait_group.sync.aligned {0};", op.getPending())
          .str(),
      unpackAcc(rewriter, op));
}

static LogicalResult expandStoreAsync(StoreAsyncOp op,
                                      PatternRewriter &rewriter) {
  insertPTX(op,
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 "
            "[$4], {$0, $1, $2, $3}, [$5];",
            op->getOperands());
  rewriter.eraseOp(op);
  return success();
}

static LogicalResult expandBulkStore(BulkStoreOp op,
                                     PatternRewriter &rewriter) {
  insertPTX(op,
            llvm::formatv("cp{0}.async.bulk.global.shared::cta.bulk_group{1} "
                          "[$1], [$0], {2};",
                          op.getAdd() ? ".reduce" : "",
                          op.getAdd() ? ".add.f32" : "", op.getBytes())
                .str(),
            op->getOperands());
  rewriter.eraseOp(op);
  return success();
}

static LogicalResult expandKernels(gpu::GPUModuleOp module) {
  auto kernels = llvm::filter_to_vector(
      module.getOps<FunctionOpInterface>(),
      [](FunctionOpInterface function) { return getKernelAttr(function); });
  if (kernels.empty())
    return success();
  FailureOr<const Chip *> chip = getChip(module);
  if (failed(chip))
    return failure();
  RewritePatternSet list(module.getContext());
  list.add(expandMma).add(expandWgmma).add(expandFence).add(expandWait);
  list.add(expandStoreAsync).add(expandBulkStore);
  populatePeepholePatterns(list, **chip);
  populateNVVMToLLVMConversionPatterns(list);
  FrozenRewritePatternSet patterns(std::move(list));
  for (FunctionOpInterface kernel : kernels) {
    expandBarriers(kernel);
    walkAndApplyPatterns(kernel, patterns);
  }
  return success();
}

namespace {
struct ExpandPTX : tensorcore::impl::ExpandPTXPassBase<ExpandPTX> {
  void runOnOperation() override {
    getOperation()->walk([&](gpu::GPUModuleOp module) {
      if (failed(expandKernels(module)))
        signalPassFailure();
    });
  }
};
} // namespace
