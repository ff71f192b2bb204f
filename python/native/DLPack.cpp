//===- DLPack.cpp - Borrowing arrays through DLPack -----------------------===//

#include "DLPack.h"

using namespace tensorcore;
using namespace tensorcore::python;

namespace {
struct Version {
  uint32_t majorNumber, minorNumber;
};

/// This struct mirrors `DLManagedTensorVersioned`.
struct VersionedArray {
  Version version;
  void *context, *deleter;
  uint64_t flags;
  TcArray array;
};

/// This struct mirrors the start of `DLPackExchangeAPI`.
struct Exchange {
  Version version;
  void *older, *allocate, *toManaged, *fromManaged;
  int (*view)(void *object, TcArray *array);
};
} // namespace

static constexpr uint32_t kMajorVersion = 1;
static constexpr uint64_t kReadOnly = 1 << 0, kCopied = 1 << 1;

static bool checkVersion(Version version) {
  return version.majorNumber == kMajorVersion ||
         fail("it uses DLPack %u, not %u", version.majorNumber, kMajorVersion);
}

template <typename T>
static const T *open(PyObject *capsule, const char *name) {
  if (!PyCapsule_IsValid(capsule, name))
    return nullptr;
  return static_cast<const T *>(PyCapsule_GetPointer(capsule, name));
}

bool python::readCapsule(PyObject *capsule, bool written, TcArray &array) {
  if (const auto *plain = open<TcArray>(capsule, "dltensor")) {
    array = *plain;
    return true;
  }
  const auto *managed = open<VersionedArray>(capsule, "dltensor_versioned");
  if (!managed)
    return fail("its __dlpack__ gave no unused DLPack capsule");
  if (!checkVersion(managed->version))
    return false;
  // The copy would be freed while the kernel still uses it.
  if (managed->flags & kCopied)
    return fail("its __dlpack__ gave a copy, and not the array itself");
  if (written && (managed->flags & kReadOnly))
    return fail("a read-only array cannot be written");
  array = managed->array;
  return true;
}

bool python::readThroughExchange(PyObject *exchange, PyObject *value,
                                 TcArray &array) {
  const auto *calls = open<Exchange>(exchange, "dlpack_exchange_api");
  if (calls && !checkVersion(calls->version))
    return false;
  if (!calls || !calls->view)
    return fail("its library's DLPack exchange API exports no arrays");
  return calls->view(value, &array) == 0;
}
