// Python's C API with ownership and exceptions. Everything but `Lock` needs a `Lock` to be held.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <memory>

namespace hoiedge::python {

/// Holds Python's lock, having started Python if nobody had.
class Lock {
public:
    Lock();
    ~Lock() { PyGILState_Release(state_); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

private:
    PyGILState_STATE state_;
};

struct Drop {
    void operator()(PyObject* object) const noexcept { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Drop>;

/// Throws Python's pending exception as the matching `hoiedge::Error`.
[[noreturn]] void rethrow();

/// Takes over what a call of the C API returned, or throws why it failed.
inline Object own(PyObject* object) {
    if (!object) rethrow();
    return Object(object);
}

/// Calls a method. `format` is Py_BuildValue's, in parentheses.
template <class... Arguments>
Object call(PyObject* owner, const char* name, const char* format = "()", Arguments... arguments) {
    return own(PyObject_CallMethod(owner, name, format, arguments...));
}

/// The module hoiedge.cpp.bridge.
Object bridge();

}  // namespace hoiedge::python
