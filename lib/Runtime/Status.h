//===- Status.h - Errors of the runtime -----------------------------------===//

#ifndef TENSORCORE_RUNTIME_STATUS_H
#define TENSORCORE_RUNTIME_STATUS_H

#include <string>
#include <utility>

namespace mlir::tensorcore::runtime {

/// Success, or a message. The runtime links no LLVM, so it has no llvm::Error.
class [[nodiscard]] Status {
public:
  Status() = default;
  explicit Status(std::string message) : message(std::move(message)) {}

  bool failed() const { return !message.empty(); }
  const std::string &getMessage() const { return message; }

private:
  std::string message;
};

/// Returns from the enclosing function if `STATUS` is a failure.
#define TENSORCORE_TRY(STATUS)                                                 \
  if (Status status = (STATUS); status.failed())                               \
  return status

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_STATUS_H
