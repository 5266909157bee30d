#include "reading.hpp"

#include <cstring>

// Valid until the end of the statement. Each name becomes a Python string only once.
#define ATTRIBUTE(owner, name)                                                               \
    own(PyObject_GetAttr(owner,                                                              \
                         [] {                                                                \
                             static PyObject* const key = PyUnicode_InternFromString(#name); \
                             return key;                                                     \
                         }()))                                                               \
        .get()
#define FIELD(name) read(ATTRIBUTE(from, name), to.name)

namespace hoiedge::python {

// Declared first, since the templates call them.
static void read(PyObject* from, Point& to);
static void read(PyObject* from, Vector& to);
static void read(PyObject* from, Box& to);
static void read(PyObject* from, Gaze& to);
static void read(PyObject* from, Intent& to);
static void read(PyObject* from, Entity& to);
static void read(PyObject* from, Interaction& to);
static void read(PyObject* from, Load& to);

static void read(PyObject* from, double& to) {
    to = PyFloat_AsDouble(from);
    if (to == -1 && PyErr_Occurred()) rethrow();
}

template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, bool> = true>
static void read(PyObject* from, Integer& to) {
    const long long value = PyLong_AsLongLong(from);
    if (value == -1 && PyErr_Occurred()) rethrow();
    to = static_cast<Integer>(value);
}

static void read(PyObject* from, bool& to) { to = PyObject_IsTrue(from) == 1; }

void read(PyObject* from, std::string& to) {
    const Object bytes = own(PyUnicode_AsEncodedString(from, "utf-8", "surrogateescape"));
    to = PyBytes_AS_STRING(bytes.get());
}

template <class Value>
static void read(PyObject* from, std::optional<Value>& to) {
    if (from != Py_None) read(from, to.emplace());
}

template <class Value>
static void read(PyObject* from, std::vector<Value>& to) {
    const Object items = own(PySequence_Tuple(from));
    to.resize(static_cast<std::size_t>(PyTuple_GET_SIZE(items.get())));
    Py_ssize_t index = 0;
    for (Value& value : to) read(PyTuple_GET_ITEM(items.get(), index++), value);
}

/// A sequence's items, one into each variable.
template <class... Values>
static void unpack(PyObject* from, Values&... to) {
    Py_ssize_t index = 0;
    (read(own(PySequence_GetItem(from, index++)).get(), to), ...);
}

/// A NumPy array of any shape, or None.
static void read(PyObject* from, std::vector<float>& to) {
    if (from == Py_None) return;
    const Object bytes = call(call(from, "astype", "(s)", "float32").get(), "tobytes");
    to.resize(static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.get())) / sizeof(float));
    std::memcpy(to.data(), PyBytes_AS_STRING(bytes.get()), to.size() * sizeof(float));
}

static void read(PyObject* from, std::map<std::string, double>& to) {
    if (from == Py_None) return;
    const Object items = own(PyMapping_Items(from));
    for (Py_ssize_t index = 0; index < PyList_GET_SIZE(items.get()); index++) {
        std::pair<std::string, double> item;
        unpack(PyList_GET_ITEM(items.get(), index), item.first, item.second);
        to.insert(std::move(item));
    }
}

static void read(PyObject* from, Point& to) { unpack(from, to.x, to.y); }
static void read(PyObject* from, Vector& to) { unpack(from, to.x, to.y, to.z); }
static void read(PyObject* from, Box& to) { unpack(from, to.left, to.top, to.right, to.bottom); }
static void read(PyObject* from, decltype(Entity::hands)& to) { unpack(from, to[0], to[1]); }

static void read(PyObject* from, Gaze& to) {
    FIELD(point);
    FIELD(direction);
    FIELD(heatmap);
    FIELD(in_frame);
    FIELD(origin);
    FIELD(confidence);
}

static void read(PyObject* from, Intent& to) {
    FIELD(intention);
    FIELD(task);
    FIELD(confidence);
    FIELD(next_intention);
    FIELD(direction);
    FIELD(point);
    FIELD(pixel);
    FIELD(objects);
    FIELD(left_out);
}

static void read(PyObject* from, Entity& to) {
    FIELD(id);
    FIELD(label);
    FIELD(box);
    FIELD(score);
    FIELD(head);
    FIELD(gaze);
    FIELD(hands);
    FIELD(skeleton);
    FIELD(actions);
    FIELD(intent);
    FIELD(zones);
    FIELD(activities);
}

static void read(PyObject* from, Interaction& to) {
    read(ATTRIBUTE(ATTRIBUTE(from, subject), id), to.subject);
    FIELD(predicate);
    read(ATTRIBUTE(ATTRIBUTE(from, object), id), to.object);
    FIELD(score);
    FIELD(horizon);
}

static void read(PyObject* from, Load& to) {
    FIELD(lag);
    FIELD(dropped);
    FIELD(fps);
    FIELD(keyframe_rate);
    FIELD(detector_rate);
    FIELD(overloaded);
}

void read(PyObject* from, Result& to) {
    FIELD(source);
    FIELD(frame);
    FIELD(time);
    unpack(ATTRIBUTE(from, size), to.width, to.height);
    FIELD(entities);
    FIELD(interactions);
    FIELD(keyframe);
    FIELD(truncated);
    FIELD(restarted);
    FIELD(captured);
    FIELD(load);
    FIELD(event_threshold);
}

void read(PyObject* from, Frame& to) {
    std::uintptr_t address = 0;
    unpack(from, address, to.width, to.height, to.stride, to.time);
    to.data = reinterpret_cast<const std::uint8_t*>(address);
}

}  // namespace hoiedge::python
