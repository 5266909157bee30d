// From the structs to Python's values. A struct becomes a tuple of its members, in their order.
#pragma once

#include "hoiedge/hoiedge.hpp"
#include "python.hpp"

namespace hoiedge::python {

Object write(const std::string& text);
Object write(const Frame& frame);
Object write(const Settings& settings);
Object write(const std::vector<Entity>& entities);
Object write(const std::vector<Zone>& zones);

}  // namespace hoiedge::python
