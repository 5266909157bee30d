// From Python's values to the structs.
#pragma once

#include "hoiedge/hoiedge.hpp"
#include "python.hpp"

namespace hoiedge::python {

void read(PyObject* from, std::string& to);
void read(PyObject* from, Frame& to);
void read(PyObject* from, Result& to);

template <class Value>
Value read(const Object& from) {
    Value value;
    read(from.get(), value);
    return value;
}

}  // namespace hoiedge::python
