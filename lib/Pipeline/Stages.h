//===- Stages.h - The order of the passes ---------------------------------===//

#ifndef TENSORCORE_PIPELINE_STAGES_H
#define TENSORCORE_PIPELINE_STAGES_H

#include "Pipeline/Options.h"
#include "tensorcore/Pipeline/Pipeline.h"

namespace mlir::tensorcore {

/// The four stages below.
void buildStages(OpPassManager &passes, const PipelineOptions &options);

/// Leaves functions on memrefs, whose results are trailing arguments. Every
/// choice that changes a value by more than the order of its sum is made.
void buildBufferizationStage(OpPassManager &passes,
                             const PipelineOptions &options);

/// Leaves the ops that get a schedule each, which are what the tuner times.
void buildVariantStage(OpPassManager &passes, const PipelineOptions &options);

/// Leaves every decision written on the ops.
void buildSchedulingStage(OpPassManager &passes,
                          const PipelineOptions &options);

/// Leaves functions that launch kernels, which hold no inline PTX.
void buildLoweringStage(OpPassManager &passes, const PipelineOptions &options);

} // namespace mlir::tensorcore

#endif // TENSORCORE_PIPELINE_STAGES_H
