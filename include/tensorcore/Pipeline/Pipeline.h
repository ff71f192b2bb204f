//===- Pipeline.h - The order of the passes -------------------------------===//

#ifndef TENSORCORE_PIPELINE_PIPELINE_H
#define TENSORCORE_PIPELINE_PIPELINE_H

#include "mlir/Pass/PassManager.h"
#include "tensorcore/Pipeline/Options.h"

namespace mlir::tensorcore {

/// Adds our dialects, and those that their passes read and write.
void registerDialects(DialectRegistry &registry);

/// Registers every `tensorcore-` pass, and the two pipelines.
void registerPasses();

/// The whole lowering, on a module: NVVM kernels in a `gpu.module`, and host
/// functions in the LLVM dialect. It is the four stages below, followed by
/// `tensorcore-expand-ptx`.
void buildPipeline(OpPassManager &passes, const PipelineOptions &options);

/// The same for the contractions alone, with what fuses into them. Each becomes
/// a call, whose callee is lowered in a new nested module. With `selectedOnly`,
/// linalg ops are taken only if they have `tensorcore.select`.
void buildPartialPipeline(OpPassManager &passes, const PipelineOptions &options,
                          bool selectedOnly = false);

/// Leaves functions on memrefs, whose results are trailing arguments. Every
/// choice that changes a value by more than the order of its sum is made.
void buildBufferizationStage(OpPassManager &passes,
                             const PipelineOptions &options);

/// Leaves the ops that get a schedule each, which are what the tuner times.
void buildVariantStage(OpPassManager &passes, const PipelineOptions &options);

/// Leaves every decision written on the ops.
void buildSchedulingStage(OpPassManager &passes,
                          const PipelineOptions &options);

/// Leaves host functions, and kernels that hold no inline PTX.
void buildLoweringStage(OpPassManager &passes, const PipelineOptions &options);

} // namespace mlir::tensorcore

#endif // TENSORCORE_PIPELINE_PIPELINE_H
