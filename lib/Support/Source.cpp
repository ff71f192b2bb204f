//===- Source.cpp - Reading and writing files -----------------------------===//

#include "tensorcore/Support/Source.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
tensorcore::makeSource(llvm::StringRef text, llvm::StringRef name) {
  if (llvm::hasUTF16ByteOrderMark({text.data(), text.size()}))
    return llvm::createStringError(name + " is UTF-16; save it as UTF-8");
  text.consume_front("\xEF\xBB\xBF");
  return llvm::MemoryBuffer::getMemBufferCopy(text, name);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
tensorcore::readSource(llvm::StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return llvm::createFileError(path, file.getError());
  return makeSource((*file)->getBuffer(), (*file)->getBufferIdentifier());
}

llvm::Error tensorcore::writeFile(llvm::StringRef path, llvm::StringRef bytes) {
  return llvm::writeToOutput(path, [&](llvm::raw_ostream &out) {
    out << bytes;
    return llvm::Error::success();
  });
}

std::string tensorcore::formatPlace(Location loc) {
  auto at = loc->findInstanceOf<FileLineColLoc>();
  if (!at)
    return "unknown";
  return llvm::formatv("{0}:{1}:{2}", at.getFilename().strref(), at.getLine(),
                       at.getColumn());
}
