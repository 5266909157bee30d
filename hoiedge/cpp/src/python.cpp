// Starting Python, or joining the host's, and turning its errors into ours.
#include "python.hpp"

#include <dlfcn.h>
#include <signal.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "hoiedge/hoiedge.hpp"

#define HOIEDGE_VERSION Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)

namespace hoiedge {
namespace {

namespace fs = std::filesystem;

std::mutex starting;
std::atomic<bool> started{false};
fs::path interpreter;  // these two are set once, before `started`
bool joined = false;

fs::path library_folder(const fs::path& python) {
    return python.parent_path().parent_path() / "lib" / ("python" HOIEDGE_VERSION);
}

fs::path choose_interpreter(const std::string& given) {
    const char* variable = std::getenv("HOIEDGE_PYTHON");
    if (given.empty() && !(variable && *variable)) return HOIEDGE_PYTHON;
    return fs::absolute(given.empty() ? variable : given);
}

void check_interpreter(const fs::path& python) {
    std::error_code unreadable;
    const bool same_version =
        python == HOIEDGE_PYTHON || fs::exists(library_folder(python), unreadable);
    if (!same_version || !fs::is_regular_file(python, unreadable))
        throw UsageError("this program needs Python " HOIEDGE_VERSION ", which " + python.string() +
                         " is not; set HOIEDGE_PYTHON to bin/python of the environment that has "
                         "hoiedge, or build again");
}

// NumPy's modules expect Python's symbols to be global. In a plug-in they are not.
void share_symbols() {
    Dl_info library;
    if (dladdr(reinterpret_cast<void*>(&Py_IsInitialized), &library))
        dlopen(library.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
}

// Importing `signal` takes over SIGINT even when Python was told to install no handlers. Only the
// first import does, so have it happen now and undo it.
void spare_sigint() {
    struct sigaction hosts;
    sigaction(SIGINT, nullptr, &hosts);
    Py_XDECREF(PyImport_ImportModule("_signal"));
    sigaction(SIGINT, &hosts, nullptr);
}

void check(PyStatus status) {
    if (PyStatus_Exception(status))
        throw Error(std::string("Python does not start: ") +
                    (status.err_msg ? status.err_msg : ""));
}

// Python is never finalised: NumPy cannot be loaded a second time in one process.
void initialise(const fs::path& python) {
    // The isolated configurations leave the host's locale, streams and signals as they are, and
    // ignore a PYTHONHOME or PYTHONPATH meant for something else.
    PyPreConfig early;
    PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    check(Py_PreInitialize(&early));

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    const std::unique_ptr<PyConfig, void (*)(PyConfig*)> clear(&config, PyConfig_Clear);
    config.isolated = 0;
    config.user_site_directory = 1;
    config.buffered_stdio = 0;
    check(PyConfig_SetBytesString(&config, &config.program_name, python.c_str()));
    check(Py_InitializeFromConfig(&config));
    spare_sigint();
    PyEval_SaveThread();
}

// Python would otherwise make and destroy a host thread's state, thread-locals included, per call.
struct ThreadState {
    PyThreadState* kept = nullptr;

    void keep() {
        PyGILState_Ensure();
        kept = PyEval_SaveThread();
    }
    ~ThreadState() {
        if (!kept || !Py_IsInitialized()) return;
        PyEval_RestoreThread(kept);
        PyGILState_Release(PyGILState_UNLOCKED);
    }
};

bool is_a(PyObject* type, const char* name) {
    PyObject* errors = PyDict_GetItemString(PyImport_GetModuleDict(), "hoiedge.errors");
    PyObject* known = errors ? PyDict_GetItemString(PyModule_GetDict(errors), name) : nullptr;
    return known && PyErr_GivenExceptionMatches(type, known);
}

std::string describe(PyObject* error) {
    const python::Object text(PyObject_Str(error));
    const python::Object bytes(text ? PyUnicode_EncodeFSDefault(text.get()) : nullptr);
    PyErr_Clear();
    return bytes ? PyBytes_AsString(bytes.get()) : "an error without a readable message";
}

}  // namespace

void start(const std::string& python) {
    const std::lock_guard<std::mutex> guard(starting);
    if (started) {
        if (!python.empty() && fs::absolute(python) != interpreter)
            throw UsageError("Python already runs as " + interpreter.string());
        return;
    }
    interpreter = choose_interpreter(python);
    share_symbols();
    joined = Py_IsInitialized();
    if (!joined) {
        check_interpreter(interpreter);
        initialise(interpreter);
    }
    started = true;
}

void detail::Release::operator()(void* object) const noexcept {
    if (!Py_IsInitialized()) return;  // the host has finalised its Python
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(static_cast<PyObject*>(object));
    PyGILState_Release(state);
}

namespace python {

Lock::Lock() {
    if (!started) start();
    if (!Py_IsInitialized()) throw UsageError("the application has finalised Python");
    // A host that runs Python itself may hold the lock while it waits for a thread to end.
    if (!joined && !PyGILState_GetThisThreadState()) {
        thread_local ThreadState thread;
        thread.keep();
    }
    state_ = PyGILState_Ensure();
}

void rethrow() {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    const Object owned[] = {Object(type), Object(value), Object(traceback)};
    const std::string message = describe(value);
    if (is_a(type, "UsageError")) throw UsageError(message);
    if (is_a(type, "InputError")) throw InputError(message);
    if (is_a(type, "BundleError")) throw BundleError(message);
    if (is_a(type, "DeviceError")) throw DeviceError(message);
    if (is_a(type, "HoiEdgeError")) throw Error(message);
    throw Error(std::string(PyExceptionClass_Name(type)) + ": " + message);
}

Object bridge() {
    const auto installed = [] {
        const Object tools = own(PyImport_ImportModule("importlib.util"));
        return call(tools.get(), "find_spec", "(s)", "hoiedge").get() != Py_None;
    };
    if (joined && !installed()) {
        const fs::path packages = library_folder(interpreter) / "site-packages";
        const Object folder = own(PyUnicode_DecodeFSDefault(packages.c_str()));
        call(own(PyImport_ImportModule("site")).get(), "addsitedir", "(O)", folder.get());
    }
    if (!installed())
        throw UsageError("hoiedge is not installed for " + interpreter.string() +
                         "; set HOIEDGE_PYTHON to bin/python of the environment that has it");
    return own(PyImport_ImportModule("hoiedge.cpp.bridge"));
}

}  // namespace python
}  // namespace hoiedge
