//===- Npy.cpp - NumPy's array files --------------------------------------===//
//
// A file is a magic string, a version, the length of the header, the header,
// which is a Python dictionary, and then the elements.
//
//===----------------------------------------------------------------------===//

#include "Arrays/Npy.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::createStringError;
using llvm::endianness;

static constexpr llvm::StringLiteral kNpyMagic = "\x93NUMPY";
/// The longest header in version 1. Only structured types need a longer one.
static constexpr size_t kMaxNpyHeader = 65535;

namespace {
struct NpyHeader {
  StringRef descr;
  bool fortranOrder = false;
  SmallVector<int64_t> shape;
};

class NpyHeaderParser {
public:
  explicit NpyHeaderParser(StringRef text) : text(text) {}
  std::optional<NpyHeader> parse();

private:
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }
  bool parseString(StringRef &result);
  bool parseShape(SmallVectorImpl<int64_t> &shape);

  StringRef text;
};
} // namespace

bool NpyHeaderParser::parseString(StringRef &result) {
  for (StringRef quote : {"'", "\""})
    if (consume(quote)) {
      std::tie(result, text) = text.split(quote);
      return true;
    }
  return false;
}

bool NpyHeaderParser::parseShape(SmallVectorImpl<int64_t> &shape) {
  if (!consume("("))
    return false;
  while (!consume(")")) {
    if (text.consumeInteger(10, shape.emplace_back()))
      return false;
    // Python 2 marked long integers.
    consume("L");
    if (!consume(","))
      return consume(")");
  }
  return true;
}

std::optional<NpyHeader> NpyHeaderParser::parse() {
  NpyHeader header;
  bool hasType = false, hasOrder = false, hasShape = false;
  if (!consume("{"))
    return std::nullopt;
  StringRef key;
  while (parseString(key) && consume(":")) {
    if (key == "descr") {
      // A list of fields is a structured type, which is a kind of void.
      if (consume("["))
        return NpyHeader{"|V", false, {}};
      hasType = parseString(header.descr);
    } else if (key == "fortran_order") {
      header.fortranOrder = consume("True");
      hasOrder = header.fortranOrder || consume("False");
    } else if (key == "shape") {
      hasShape = !hasShape && parseShape(header.shape);
    }
    if (!consume(","))
      break;
  }
  if (hasType && hasOrder && hasShape && consume("}"))
    return header;
  return std::nullopt;
}

/// Parses the header and removes it from `contents`, which leaves the elements.
static llvm::Expected<NpyHeader> consumeNpyHeader(StringRef &contents) {
  auto cutOff = [] {
    return createStringError("the file is cut off inside its header");
  };
  if (contents.empty())
    return createStringError("the file is empty");
  if (contents.starts_with("PK"))
    return createStringError("this is a .npz archive, not a .npy file; save "
                             "each array with numpy.save");
  if (!kNpyMagic.starts_with(contents.take_front(kNpyMagic.size())))
    return createStringError("this is not a .npy file");
  contents = contents.substr(kNpyMagic.size());
  if (contents.size() < 6)
    return cutOff();

  unsigned version = uint8_t(contents[0]);
  if (version < 1 || version > 3)
    return createStringError("version " + Twine(version) +
                             " of the .npy format is not known; 1 to 3 are");
  size_t length = version == 1
                      ? llvm::support::endian::read16le(contents.data() + 2)
                      : llvm::support::endian::read32le(contents.data() + 2);
  contents = contents.drop_front(version == 1 ? 4 : 6);
  if (length > kMaxNpyHeader)
    return createStringError("the header claims " + Twine(length) +
                             " bytes, and the limit is " +
                             Twine(kMaxNpyHeader));
  if (length > contents.size())
    return cutOff();

  auto header = NpyHeaderParser(contents.take_front(length)).parse();
  if (!header)
    return createStringError("the header is malformed: it must be a dictionary "
                             "of descr, fortran_order and shape");
  contents = contents.drop_front(length);
  return std::move(*header);
}

static llvm::Expected<TcElementType> parseNpyType(StringRef descr) {
  StringRef code = descr.ltrim("<>|=");
  if (llvm::is_contained<StringRef>({"f2", "f4", "f8", "i1", "i2", "i4", "i8",
                                     "u1", "u2", "u4", "u8", "b1"},
                                    code))
    return TcElementType{uint8_t(code[0] == 'f'   ? TC_FLOAT
                                 : code[0] == 'i' ? TC_INT
                                 : code[0] == 'u' ? TC_UINT
                                                  : TC_BOOL),
                         uint8_t(8 * (code[1] - '0')), 1};
  if (code == "c8" || code == "c16")
    return TcElementType{TC_COMPLEX, uint8_t(code == "c8" ? 64 : 128), 1};
  StringRef kind = llvm::StringSwitch<StringRef>(code.take_front())
                       .Case("O", "object")
                       .Case("V", "void or structured")
                       .Default("unsupported");
  return createStringError(
      "cannot read the " + kind + " dtype '" + descr.take_front(32) +
      "'; save the array as float16, float32, float64, an integer or bool, "
      "or else in a .safetensors file");
}

llvm::Expected<StoredArray> tensorcore::parseNpy(StringRef contents) {
  llvm::Expected<NpyHeader> header = consumeNpyHeader(contents);
  if (!header)
    return header.takeError();
  llvm::Expected<TcElementType> type = parseNpyType(header->descr);
  if (!type)
    return type.takeError();
  return StoredArray{*type, header->shape, contents,
                     header->descr.starts_with(">") ? endianness::big
                                                    : endianness::little,
                     header->fortranOrder};
}

void tensorcore::writeNpy(const HostArray &array, raw_ostream &os) {
  const ArrayLayout &layout = array.getLayout();
  bool widen = array.getFormat() && layout.type.code != TC_FLOAT;
  int64_t bytes = widen ? 4 : layout.getElementBytes();
  char kind = layout.type.code == TC_BOOL      ? 'b'
              : layout.type.code == TC_UINT    ? 'u'
              : layout.type.code == TC_COMPLEX ? 'c'
                                               : 'i';
  std::string header = llvm::formatv(
      "{{'descr': '<{0}{1}', 'fortran_order': False, 'shape': {2}, }",
      array.getFormat() ? 'f' : kind, bytes, formatTuple(layout.shape));
  // The elements start on a multiple of 64 bytes.
  size_t prefix = kNpyMagic.size() + 4;
  header.resize(llvm::alignTo(prefix + header.size() + 1, 64) - prefix, ' ');
  header.back() = '\n';

  llvm::support::endian::Writer writer(os, endianness::little);
  os << kNpyMagic << '\1' << '\0';
  writer.write<uint16_t>(header.size());
  os << header;
  layout.walk([&](int64_t offset) {
    if (widen)
      writer.write(float(array.get(offset)));
    else
      os.write(array.getAddress(offset), bytes);
  });
}
