//===- Archive.h - Values as bytes, for the cache -------------------------===//
//
// An archive is protected by a checksum and is read only by the build that
// wrote it, so it needs no version and no validation. A struct is serialized
// through a `visitFields` overload, which both reads and writes.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_ENGINE_ARCHIVE_H
#define TENSORCORE_ENGINE_ARCHIVE_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <cstring>

namespace mlir::tensorcore {

template <bool Reads>
struct Archive {
  template <typename... Fields>
  void operator()(Fields &...fields) {
    (transfer(fields), ...);
  }

  std::conditional_t<Reads, llvm::StringRef, std::string> bytes;

private:
  template <typename T>
  using Resizable = decltype(std::declval<T &>().resize(0));

  void copy(void *data, size_t size) {
    if constexpr (Reads) {
      std::memcpy(data, bytes.data(), size);
      bytes = bytes.drop_front(size);
    } else {
      bytes.append(static_cast<char *>(data), size);
    }
  }

  template <typename T>
  void transfer(T &value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      copy(&value, sizeof(value));
    } else if constexpr (llvm::is_detected<Resizable, T>::value) {
      size_t size = value.size();
      transfer(size);
      value.resize(size);
      if constexpr (std::is_same_v<T, std::string>)
        copy(value.data(), size);
      else
        for (auto &element : value)
          transfer(element);
    } else {
      visitFields(value, *this);
    }
  }
};

template <typename T>
std::string toBytes(T &value) {
  Archive<false> archive;
  archive(value);
  return std::move(archive.bytes);
}

template <typename T>
T fromBytes(llvm::StringRef bytes) {
  T value{};
  Archive<true>{bytes}(value);
  return value;
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_ARCHIVE_H
