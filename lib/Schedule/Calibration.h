//===- Calibration.h - The cost models' constants -------------------------===//
//
// Each family lists its own constants, and one file holds them all.
// `tc-calibrate` fits them to measured times. docs/reference/performance.md
// says where the built-in values come from.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SCHEDULE_CALIBRATION_H
#define TENSORCORE_SCHEDULE_CALIBRATION_H

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

namespace mlir::tensorcore {

struct Calibration {
  struct Constant {
    /// The key in a calibration file, which cannot change.
    StringRef name;
    double value;

    static constexpr double kMin = 1e-6;
    double getMax() const { return name.ends_with("Share") ? 1 : 1e9; }
  };

  /// Gives every family's constants. Those that the file leaves out keep their
  /// built-in values, as all do for an empty `path`.
  static llvm::Expected<Calibration> read(MLIRContext *context, StringRef path);

  llvm::json::Value toJSON() const;
  double get(StringRef name, double builtIn) const;

  SmallVector<Constant, 0> constants;
};

#define TENSORCORE_CONSTANT_ROW(NAME, VALUE) {#NAME, VALUE},
#define TENSORCORE_CONSTANT_FIELD(NAME, VALUE)                                 \
  double NAME = from->get(#NAME, VALUE);

/// Defines a family's `Constants`, from a macro that calls its argument with
/// each name and built-in value. `Constants{&calibration}` looks all up at
/// once.
#define TENSORCORE_DEFINE_CONSTANTS(LIST)                                      \
  struct Constants {                                                           \
    static constexpr Calibration::Constant kBuiltIn[] = {                      \
        LIST(TENSORCORE_CONSTANT_ROW)};                                        \
    const Calibration *from;                                                   \
    LIST(TENSORCORE_CONSTANT_FIELD)                                            \
  }

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_CALIBRATION_H
