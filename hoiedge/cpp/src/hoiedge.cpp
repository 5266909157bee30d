// The public classes. Each holds an object of hoiedge/cpp/bridge.py, and calls it.
#include "reading.hpp"
#include "writing.hpp"

namespace hoiedge {

using python::call;
using python::Lock;
using python::Object;
using python::read;
using python::write;

static PyObject* object_of(const detail::Handle& handle) {
    if (!handle) throw UsageError("this object has been moved from");
    return static_cast<PyObject*>(handle.get());
}

template <class... Values>
static Object call_with(PyObject* owner, const char* name, const Values&... values) {
    const Object arguments = python::own(PyTuple_Pack(sizeof...(values), write(values).get()...));
    return call(owner, name, "O", arguments.get());
}

const Entity& Result::entity(Id id) const {
    for (const Entity& entity : entities)
        if (entity.id == id) return entity;
    throw UsageError("the result has no entity with the ID " + std::to_string(id));
}

Pipeline::Pipeline(const Settings& settings) {
    const Lock lock;
    handle_.reset(call_with(python::bridge().get(), "HostPipeline", settings).release());
}

Stream Pipeline::stream(const std::string& name, const std::vector<Zone>& zones) const {
    const Lock lock;
    return Stream(detail::Handle(call_with(object_of(handle_), "stream", name, zones).release()));
}

void Pipeline::run(const std::string& source,
                   const std::function<bool(const Result&)>& each) const {
    detail::Handle results;  // dropping the generator closes the source
    const auto next = [&]() -> std::optional<Result> {
        const Lock lock;
        if (!results) results.reset(call_with(object_of(handle_), "run", source).release());
        if (const Object result{PyIter_Next(object_of(results))}) return read<Result>(result);
        if (PyErr_Occurred()) python::rethrow();
        return std::nullopt;
    };
    while (const auto result = next())
        if (!each(*result)) break;
}

std::string Pipeline::device() const {
    const Lock lock;
    return read<std::string>(call(object_of(handle_), "device"));
}

Result Stream::push(const Frame& frame) {
    const Lock lock;
    return read<Result>(call_with(object_of(handle_), "push", frame));
}

Result Stream::push(const Frame& frame, const std::vector<Entity>& entities) {
    const Lock lock;
    return read<Result>(call_with(object_of(handle_), "push", frame, entities));
}

void Stream::reset() {
    const Lock lock;
    call(object_of(handle_), "reset");
}

Video::Video(const std::string& path) {
    const Lock lock;
    handle_.reset(call_with(python::bridge().get(), "HostVideo", path).release());
}

std::optional<Frame> Video::next() {
    const Lock lock;
    const Object frame = call(object_of(handle_), "next");
    if (frame.get() == Py_None) return std::nullopt;
    return read<Frame>(frame);
}

}  // namespace hoiedge
