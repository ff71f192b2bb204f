//===- Source.cpp - Reading sources and formatting locations --------------===//

#include "Support/Source.h"
#include "mlir/Bytecode/BytecodeReader.h"

#include "mlir/Bytecode/Encoding.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

// MLIR's parser recurses over brackets and over the terms of an affine
// expression, and it reads the rest of a shape again for each dimension.
static constexpr size_t kMaxNesting = 256, kMaxTerms = 1024;
/// An alias adds no brackets to the text, but MLIR's walks recurse through it.
/// A location that is a call stack takes two levels for each frame.
static constexpr size_t kMaxAliasedNesting = 4096;
static constexpr size_t kMaxSourceBytes = size_t(1) << 31;

static bool startsWithOperator(StringRef text) {
  return StringRef("+-*").contains(text[0]) ||
         (text.starts_with("mod") && !text.starts_with("module")) ||
         text.starts_with("floordiv") || text.starts_with("ceildiv");
}

static bool isInName(char c) {
  return llvm::isAlnum(c) || StringRef("_$.").contains(c);
}

llvm::Error tensorcore::checkNesting(StringRef text, StringRef name) {
  size_t depth = 0, terms = 0;
  // `aliases` holds the depth of each alias, and `deepest` points at the entry
  // of the one being defined.
  llvm::StringMap<size_t> aliases;
  size_t unnamed = 0, *deepest = &unnamed;
  for (size_t at = 0; at < text.size(); ++at) {
    auto refuse = [&](const Twine &what) {
      return llvm::createStringError(
          name + ":" + Twine(text.take_front(at).count('\n') + 1) +
          ": error: " + what);
    };
    StringRef rest = text.drop_front(at);
    if (rest.starts_with("//")) {
      at += std::min(rest.find('\n'), rest.size());
    } else if (rest[0] == '"') {
      while (++at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\';
    } else if (rest.starts_with("->") || rest.starts_with("<=") ||
               rest.starts_with(">=")) {
      ++at;
    } else if (rest[0] == '#' || rest[0] == '!') {
      StringRef alias =
          rest.take_front(1 + rest.drop_front().take_while(isInName).size());
      at += alias.size() - 1;
      if (depth == 0 &&
          rest.drop_front(alias.size()).ltrim().starts_with("=")) {
        deepest = &aliases[alias];
        continue;
      }
      size_t reached = depth + aliases.lookup(alias);
      if (reached > kMaxAliasedNesting)
        return refuse("aliases are nested more than " +
                      Twine(kMaxAliasedNesting) + " deep");
      *deepest = std::max(*deepest, reached);
    } else if (rest[0] == '%') {
      deepest = &unnamed;
    } else if (StringRef("([{<").contains(rest[0])) {
      if (++depth > kMaxNesting)
        return refuse("brackets are nested more than " + Twine(kMaxNesting) +
                      " deep");
    } else if (StringRef(")]}>").contains(rest[0])) {
      depth -= depth > 0;
    } else if (StringRef(",:=").contains(rest[0])) {
      terms = 0;
    } else if (rest.starts_with("?x") ||
               (llvm::isDigit(rest[0]) && rest.drop_front().starts_with("x"))) {
      if (++terms >= kMaxTerms)
        return refuse("a shape has more than " + Twine(kMaxTerms) +
                      " dimensions");
    } else if (startsWithOperator(rest) && ++terms >= kMaxTerms) {
      return refuse("an expression has more than " + Twine(kMaxTerms) +
                    " terms");
    }
  }
  return llvm::Error::success();
}

/// A later MLIR may encode an op's properties differently under the same
/// version of the format, and this one would misread them.
static llvm::Error checkProducer(StringRef bytecode, StringRef name) {
  // The magic number and a version of one byte precede the producer's name.
  constexpr size_t kMagicBytes = 4;
  if (bytecode.size() <= kMagicBytes)
    return llvm::Error::success();
  unsigned version = uint8_t(bytecode[kMagicBytes]) >> 1, major = 0;
  StringRef producer = bytecode.drop_front(kMagicBytes + 1);
  if (producer.consume_front("MLIR"))
    producer.consumeInteger(10, major);
  if (version <= bytecode::kVersion && major <= LLVM_VERSION_MAJOR)
    return llvm::Error::success();
  return llvm::createStringError(
      name + " is bytecode of a later MLIR than " + Twine(LLVM_VERSION_MAJOR) +
      ", which cannot be read; pass the module as text");
}

/// The number of elements, if `text` starts with the type of a tensor of i1.
static uint64_t countBools(StringRef text) {
  uint64_t count = text.consume_front(" : tensor<"), size = 0;
  while (!text.consumeInteger(10, size) && text.consume_front("x"))
    count = llvm::SaturatingMultiply(count, size);
  return text.starts_with("i1>") ? count : 0;
}

/// A later MLIR prints a large constant of i1 with a byte for each element, and
/// this one reads a bit for each. Spaces fill the room, so no location moves.
static void packBools(MutableArrayRef<char> text) {
  constexpr StringLiteral kOpen = "dense<\"0x", kClose = "\">";
  StringRef rest(text.data(), text.size());
  while (!(rest = rest.split(kOpen).second).empty()) {
    StringRef digits = rest.take_while(llvm::isHexDigit);
    rest = rest.drop_front(digits.size());
    size_t count = digits.size() / 2;
    if (count < 2 || digits.size() % 2 || !rest.consume_front(kClose) ||
        countBools(rest) != count)
      continue;
    SmallVector<uint8_t> bits(llvm::divideCeil(count, 8));
    for (auto [index, byte] : llvm::enumerate(llvm::fromHex(digits)))
      bits[index / 8] |= uint8_t(byte != 0) << index % 8;
    std::string packed = llvm::toHex(bits) + kClose.str();
    packed.resize(digits.size() + kClose.size(), ' ');
    llvm::copy(packed, text.begin() + (digits.data() - text.data()));
  }
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
tensorcore::makeSource(StringRef text, StringRef name) {
  if (text.size() > kMaxSourceBytes)
    return llvm::createStringError(
        name + " is larger than 2 GiB; pass its weights as arguments");
  if (llvm::hasUTF16ByteOrderMark({text.data(), text.size()}))
    return llvm::createStringError(name + " is UTF-16; save it as UTF-8");
  text.consume_front("\xEF\xBB\xBF");
  if (llvm::Error error = isBytecode({text, name}) ? checkProducer(text, name)
                                                   : checkNesting(text, name))
    return error;
  // Bytecode aligns its resources relative to the start of the buffer.
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      text.size(), name, llvm::Align(4096));
  llvm::copy(text, copy->getBufferStart());
  if (!isBytecode(*copy))
    packBools(copy->getBuffer());
  return copy;
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
tensorcore::readSource(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return llvm::createFileError(path, file.getError());
  return makeSource((*file)->getBuffer(), (*file)->getBufferIdentifier());
}

std::string tensorcore::formatLocation(Location loc) {
  auto at = loc->findInstanceOf<FileLineColLoc>();
  if (!at)
    return "unknown";
  return llvm::formatv("{0}:{1}:{2}", at.getFilename().strref(), at.getLine(),
                       at.getColumn());
}

std::string tensorcore::toValidUTF8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}
