// host SCENARIO [ARGUMENT]: an application that uses the library in the ways that test_host.py
// asks.
#include <Python.h>
#include <signal.h>

#include <algorithm>
#include <clocale>
#include <cstring>
#include <future>
#include <hoiedge/hoiedge.hpp>
#include <iostream>
#include <thread>

#include "json.hpp"

using namespace hoiedge;
using Bytes = std::vector<std::uint8_t>;

#define REQUIRE(condition) \
    if (!(condition)) throw std::logic_error("not so: " #condition)

static Settings on_cpu() {
    Settings settings;
    settings.device = "cpu";
    settings.threads = 1;
    return settings;
}

static const Bytes black(640 * 360 * 3);
static const std::vector<Entity> riding{{1, "person", {220, 50, 300, 240}},
                                        {2, "bicycle", {170, 150, 360, 280}}};

static Frame blank(double time) { return {black.data(), 640, 360, 0, PixelFormat::bgr, time}; }

// The video through one stream, in a padded buffer that is overwritten after each call.
static std::vector<Result> play(const Pipeline& pipeline, const std::string& path, int layout) {
    const auto format = layout % 2 ? PixelFormat::rgb : PixelFormat::bgr;
    Stream stream = pipeline.stream();
    Video video(path);
    std::vector<Result> results;
    Bytes buffer;
    while (auto frame = video.next()) {
        const auto row = 3 * std::size_t(frame->width), stride = row + (layout / 2 ? 37 : 0);
        buffer.resize(stride * std::size_t(frame->height));
        for (std::size_t y = 0; y < std::size_t(frame->height); y++) {
            std::uint8_t* to = &buffer[y * stride];
            std::memcpy(to, frame->data + y * frame->stride, row);
            if (format == PixelFormat::rgb)
                for (std::size_t x = 0; x < row; x += 3) std::swap(to[x], to[x + 2]);
        }
        results.push_back(
            stream.push({buffer.data(), frame->width, frame->height, stride, format, frame->time}));
        std::memset(buffer.data(), 255, buffer.size());
    }
    return results;
}

static void four_threads(const std::string& path) {
    // Python starts in a thread that then ends.
    const Pipeline pipeline =
        std::async(std::launch::async, [] { return Pipeline(on_cpu()); }).get();
    std::vector<std::future<std::vector<Result>>> threads;
    for (int layout = 0; layout < 4; layout++)
        threads.push_back(std::async(std::launch::async, play, std::cref(pipeline), path, layout));
    for (auto& thread : threads) std::cout << json(thread.get()) << "\n";
}

static void own_boxes(const std::string& path) {
    Settings settings = on_cpu();
    settings.classes = {"bicycle"};
    settings.predicates = {"ride", "next_to"};
    settings.horizons = {0};
    settings.threshold = 0.01;
    settings.keyframe_rate = 5;
    const Pipeline pipeline(settings);
    REQUIRE(pipeline.device() == "cpu");
    Stream stream = pipeline.stream("dock", {{"lane", {{0, 0}, {400, 0}, {400, 300}, {0, 300}}}});
    auto entities = riding;
    entities.push_back({3, "cup", {230, 100, 250, 120}});
    for (double time : {0.0, 0.1, 0.2})
        std::cout << json(stream.push(blank(time), entities)) << "\n";
    stream.reset();
    std::cout << json(stream.push(blank(0), {})) << "\n";
    int left = 2;
    pipeline.run(path, [&](const Result& result) {
        REQUIRE(!PyGILState_Check());
        std::cout << json(result) << "\n";
        return --left > 0;
    });
    settings.add_tracks = true;
    Stream adding = Pipeline(settings).stream();
    std::cout << json(adding.push(blank(0), riding)) << "\n";
    settings.activities = {{"standing still"}};
    settings.objects = {"broom"};
    settings.threshold = 0;
    Video video(path);
    const Entity someone{1, "person", {10, 10, 70, 90}};
    std::cout << json(Pipeline(settings).stream().push(*video.next(), {someone})) << "\n";
    try {
        adding.push(blank(1), {{1000000, "cup", {0, 0, 9, 9}}});
        REQUIRE(false);
    } catch (const UsageError&) {
    }
}

template <class Expected, class Action>
static void refused(Action action) {
    try {
        action();
    } catch (const Expected& error) {
        REQUIRE(!PyGILState_Check());
        std::cout << error.what() << "\n";
        return;
    }
    throw std::logic_error("nothing was thrown");
}

static void errors(const std::string&) {
    refused<BundleError>([] { Pipeline({"no such model"}); });
    refused<UsageError>([] { Pipeline({"starter", "abacus"}); });
    refused<InputError>([] { Video("caf\xc3\xa9.mp4"); });
    refused<UsageError>([] { start("/another/bin/python"); });
    Stream stream = Pipeline(on_cpu()).stream();
    stream.push(blank(5), riding);
    refused<UsageError>([&] { stream.push(blank(4)); });
    refused<UsageError>([&] { stream.push({nullptr, 640, 360}); });
    refused<UsageError>([&] { stream.push({black.data(), 640, -360}); });
    refused<UsageError>([&] { stream.push({black.data(), 640, 360, 640}); });
    refused<UsageError>([&] { stream.push({black.data(), 640, 359, 0, PixelFormat::nv12}); });
    refused<InputError>([&] { stream.push({black.data(), 1 << 20, 1 << 20}); });
    refused<UsageError>([&] { stream.push(blank(6), {{1, "cup", {9, 9, 0, 0}}}); });
    refused<UsageError>([&] { stream.push(blank(6), {{1, "cup", {}, 1, {}, {}, {}, {1, 2}}}); });
    Stream moved = std::move(stream);
    refused<UsageError>([&] { stream.reset(); });
    const Result result = moved.push(blank(6), riding);
    REQUIRE(result.frame == 1 && result.entity(2).label == "bicycle");
    refused<UsageError>([&] { result.entity(7); });
}

static std::vector<void (*)(int)> handlers() {
    std::vector<void (*)(int)> found;
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, nullptr, &action);
        found.push_back(action.sa_handler);
    }
    return found;
}

static void good_guest(const std::string& path) {
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, [](int) {});
    const auto before = handlers();
    const std::string locale = std::setlocale(LC_ALL, nullptr);
    static Stream outlives_main = Pipeline(on_cpu()).stream();
    static Video still_decoding(path);
    outlives_main.push(*still_decoding.next());
    REQUIRE(!PyGILState_Check());
    REQUIRE(handlers() == before);
    REQUIRE(std::setlocale(LC_ALL, nullptr) == locale);
}

static void run_python(const std::string& code) {
    const PyGILState_STATE state = PyGILState_Ensure();
    REQUIRE(PyRun_SimpleString(code.c_str()) == 0);
    PyGILState_Release(state);
}

// Prints how many objects Python holds after each round of threads, streams, results and errors.
static void churn(const std::string&) {
    const Pipeline pipeline(on_cpu());
    Stream shared = pipeline.stream();
    const auto work = [&] {
        Stream own = pipeline.stream();
        for (int frame = 0; frame < 10; frame++) {
            own.push(blank(frame * 0.01), riding);
            shared.push(blank(0), riding);
            try {
                own.push(blank(-1), riding);
            } catch (const UsageError&) {
            }
        }
    };
    for (int round = 0; round < 12; round++) {
        std::thread threads[] = {std::thread(work), std::thread(work), std::thread(work),
                                 std::thread(work)};
        for (auto& thread : threads) thread.join();
        run_python(
            "import gc, sys; gc.collect(); sys._clear_type_cache()\n"
            "print(sys.getallocatedblocks())");
    }
    REQUIRE(shared.push(blank(0), riding).frame == 12 * 4 * 10);
}

// The host starts a Python of its own, which knows nothing of the environment, and ends it early.
static void own_python(const std::string& code) {
    Py_Initialize();
    const Pipeline pipeline(on_cpu());  // while this thread holds the lock
    Stream stream = pipeline.stream();
    REQUIRE(PyGILState_Check());
    Bytes pixels(2 * 16 * 12);
    for (std::size_t k = 0; k < pixels.size(); k++) pixels[k] = std::uint8_t(k % 251);
    run_python("ADDRESS = " + std::to_string(std::uintptr_t(pixels.data())) + "\n" + code);

    Entity full{-7, "caf\xc3\xa9", {1, 2, 3, 4}, 0.5, Box{5, 6, 7, 8}};
    full.gaze = {{9, 10}, Vector{11, 12, 13}, std::vector<float>(64 * 64, 14),
                 15,      Point{16, 17},      18};
    full.hands[1] = {19, 20};
    full.skeleton.assign(36, 21);
    PyThreadState* const saved = PyEval_SaveThread();
    std::thread([&] {
        for (const Frame& frame : {Frame{pixels.data(), 4, 2, 16, PixelFormat::rgb, 1.5},
                                   {pixels.data(), 4, 2, 16, PixelFormat::nv12, 2.5},
                                   {pixels.data(), 4, 2, 16, PixelFormat::nv12, 3.5, &pixels[64]}})
            std::cout << json(stream.push(frame, {full})) << std::endl;
    }).join();
    PyEval_RestoreThread(saved);
    REQUIRE(Py_FinalizeEx() == 0);
    try {
        stream.reset();
    } catch (const UsageError& error) {
        std::cerr << error.what();
    }
}

int main(int count, char** arguments) {
    const std::map<std::string, void (*)(const std::string&)> scenarios{
        {"four_threads", four_threads}, {"own_boxes", own_boxes}, {"errors", errors},
        {"good_guest", good_guest},     {"churn", churn},         {"own_python", own_python}};
    scenarios.at(arguments[1])(count > 2 ? arguments[2] : "");
}
