#include "writing.hpp"

namespace hoiedge::python {

// Declared first, since the templates call them.
static Object write(const Point& point);
static Object write(const Vector& vector);
static Object write(const Box& box);
static Object write(const Gaze& gaze);
static Object write(const Entity& entity);
static Object write(const Zone& zone);
static Object write(const Activity& activity);

static Object write(double number) { return own(PyFloat_FromDouble(number)); }
static Object write(bool flag) { return own(PyBool_FromLong(flag)); }
static Object write(int number) { return own(PyLong_FromLong(number)); }
static Object write(Id number) { return own(PyLong_FromLongLong(number)); }
static Object write(std::size_t number) { return own(PyLong_FromSize_t(number)); }
static Object write(const std::uint8_t* address) {
    return write(reinterpret_cast<std::uintptr_t>(address));
}

Object write(const std::string& text) {
    const auto size = static_cast<Py_ssize_t>(text.size());
    return own(PyUnicode_DecodeUTF8(text.data(), size, "surrogateescape"));
}

static Object write(const std::vector<float>& values) {
    const auto size = static_cast<Py_ssize_t>(values.size() * sizeof(float));
    return own(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(values.data()), size));
}

template <class Value>
static Object write(const std::optional<Value>& value) {
    return value ? write(*value) : Object(Py_NewRef(Py_None));
}

template <class Value>
static Object list(const std::vector<Value>& values) {
    Object items = own(PyTuple_New(static_cast<Py_ssize_t>(values.size())));
    Py_ssize_t index = 0;
    for (const Value& value : values)
        PyTuple_SET_ITEM(items.get(), index++, write(value).release());
    return items;
}

template <class Value>
static Object write(const std::vector<Value>& values) {
    return list(values);
}

template <class... Values>
static Object pack(const Values&... values) {
    return own(PyTuple_Pack(sizeof...(values), write(values).get()...));
}

static Object write(const Point& point) { return pack(point.x, point.y); }
static Object write(const Vector& vector) { return pack(vector.x, vector.y, vector.z); }
static Object write(const Box& box) { return pack(box.left, box.top, box.right, box.bottom); }
static Object write(const Zone& zone) { return pack(zone.name, zone.corners); }
static Object write(const Activity& activity) { return pack(activity.phrase, activity.examples); }

static Object write(const Gaze& g) {
    return pack(g.point, g.direction, g.heatmap, g.in_frame, g.origin, g.confidence);
}

static Object write(const Entity& e) {
    return pack(e.id, e.label, e.box, e.score, e.head, e.gaze, e.hands[0], e.hands[1], e.skeleton);
}

Object write(const Frame& f) {
    return pack(f.data, f.width, f.height, f.stride, static_cast<int>(f.format), f.time, f.chroma);
}

Object write(const std::vector<Entity>& entities) { return list(entities); }
Object write(const std::vector<Zone>& zones) { return list(zones); }

// By name, as keyword arguments.
Object write(const Settings& settings) {
    Object named = own(PyDict_New());
#define SETTING(name) \
    if (PyDict_SetItemString(named.get(), #name, write(settings.name).get())) rethrow()
    SETTING(model);
    SETTING(device);
    SETTING(classes);
    SETTING(predicates);
    SETTING(horizons);
    SETTING(threshold);
    SETTING(detector_rate);
    SETTING(keyframe_rate);
    SETTING(threads);
    SETTING(precision);
    SETTING(intent);
    SETTING(zones_only);
    SETTING(detector_size);
    SETTING(incremental);
    SETTING(add_tracks);
    SETTING(activities);
    SETTING(objects);
    return named;
}

}  // namespace hoiedge::python
