//===- EpilogueAdvisor.h - The cost model, as fusion asks it --------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEADVISOR_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEADVISOR_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/IR/DialectInterface.h"

namespace mlir::tensorcore {

/// What SIMT kernels need not do if an epilogue takes over their ops.
struct SavedWork {
  int64_t launches = 0;
  /// Their traffic to memory, for each element of the contraction's result.
  double bytes = 0;
};

/// This base class knows no costs.
class EpilogueAdvisor {
public:
  /// The advisor that a kernel family has registered, or else this base class.
  /// With `batchInvariant` it is the base class, since costs depend on M.
  static std::unique_ptr<EpilogueAdvisor> create(MLIRContext *context,
                                                 bool batchInvariant);

  virtual ~EpilogueAdvisor() = default;

  /// Whether `fused` is no slower than `plain` and the `saved` work together.
  /// The two ops differ only in their epilogues. Gives nothing if the model has
  /// no prediction.
  virtual std::optional<bool> pays(ContractionOp fused, ContractionOp plain,
                                   SavedWork saved) {
    return std::nullopt;
  }
};

/// Keeps the maker of advisors with the dialect, which the cost model uses.
struct EpilogueAdvisors : DialectInterface::Base<EpilogueAdvisors> {
  using Maker = std::unique_ptr<EpilogueAdvisor> (*)();

  EpilogueAdvisors(Dialect *dialect, Maker make) : Base(dialect), make(make) {}

  Maker make;
};

inline std::unique_ptr<EpilogueAdvisor>
EpilogueAdvisor::create(MLIRContext *context, bool batchInvariant) {
  auto *registered = context->getOrLoadDialect<TensorCoreDialect>()
                         ->getRegisteredInterface<EpilogueAdvisors>();
  return registered && !batchInvariant ? registered->make()
                                       : std::make_unique<EpilogueAdvisor>();
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEADVISOR_H
