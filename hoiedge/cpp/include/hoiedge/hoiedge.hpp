// hoiedge for C++17 applications. The library runs the Python package inside your process.
// Anything here may be called from any thread. No call keeps Python's lock after it returns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "hoiedge/results.hpp"

namespace hoiedge {

/// The base of all that the library throws. The message names the cause and, where it can, the fix.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};
/// A wrong argument or setting. The stream is as it was before the call.
struct UsageError : Error {
    using Error::Error;
};
/// A video or a data file that cannot be read.
struct InputError : Error {
    using Error::Error;
};
/// A model that is missing, damaged or of an unknown format.
struct BundleError : Error {
    using Error::Error;
};
/// A back end that cannot run here.
struct DeviceError : Error {
    using Error::Error;
};

enum class PixelFormat { bgr, rgb, nv12 };

/// A view of pixels, one byte per channel, in memory that the CPU can read.
struct Frame {
    const std::uint8_t* data = nullptr;
    int width = 0, height = 0;
    /// Bytes from one row to the next; 0 where rows have no padding.
    std::size_t stride = 0;
    PixelFormat format = PixelFormat::bgr;
    /// Seconds from any origin. It must not go back within a stream.
    double time = 0;
    /// NV12's second plane, with the same stride, where it does not directly follow the first.
    const std::uint8_t* chroma = nullptr;
};

struct Activity {
    std::string phrase{};
    /// Empty, or a folder of pictures or clips that show it.
    std::string examples{};
};

/// As the arguments of Python's `Pipeline`. What is left empty takes the model's own value.
struct Settings {
    /// "starter", or a bundle's folder.
    std::string model = "starter";
    /// "auto", "cpu", "cuda" or "tensorrt".
    std::string device = "auto";
    std::vector<std::string> classes{}, predicates{};
    std::vector<double> horizons{};
    std::optional<double> threshold{}, detector_rate{}, keyframe_rate{};
    std::optional<int> threads{};
    /// "fp32", "fp16" or "int8".
    std::string precision{};
    /// The file that `hoiedge intent fit` wrote.
    std::string intent{};
    bool zones_only = false;
    /// Width and height.
    std::vector<int> detector_size{};
    bool incremental = true;
    /// Your own tracks join the detector's. Their IDs must be from 0 to 999,999.
    bool add_tracks = false;
    /// Your own phrases, such as {{"climbing a ladder"}} and {"frying pan"}.
    std::vector<Activity> activities{};
    std::vector<std::string> objects{};
};

struct Zone {
    std::string name{};
    /// In pixels; or, if none is above 1, in fractions of the picture.
    std::vector<Point> corners{};
};

namespace detail {
struct Release {
    void operator()(void* object) const noexcept;
};
using Handle = std::unique_ptr<void, Release>;
}  // namespace detail

/// All the state of one camera or video. Calls from several threads take turns.
class Stream {
public:
    /// Work on the next frame. Its pixels are read in place, and are yours again on return.
    Result push(const Frame& frame);
    /// The same with your own tracks, in place of the detector's unless `add_tracks` is set.
    Result push(const Frame& frame, const std::vector<Entity>& entities);
    /// Forget the tracks, as after a cut. Time may then start over.
    void reset();

private:
    friend class Pipeline;
    explicit Stream(detail::Handle handle) : handle_(std::move(handle)) {}
    detail::Handle handle_;
};

/// A loaded model with its settings. Its streams share it, and may outlive it.
class Pipeline {
public:
    explicit Pipeline(const Settings& settings = {});

    Stream stream(const std::string& name = "stream", const std::vector<Zone>& zones = {}) const;
    /// Call `each` with every keyframe of a file, a URL or a camera, until it returns false.
    void run(const std::string& source, const std::function<bool(const Result&)>& each) const;
    /// What "auto" came to.
    std::string device() const;

private:
    detail::Handle handle_;
};

/// The frames of a video, an image or a folder of images, for a host without a decoder of its own.
class Video {
public:
    explicit Video(const std::string& path);

    /// A BGR frame, whose pixels last until the next call; nothing at the end.
    std::optional<Frame> next();

private:
    detail::Handle handle_;
};

/// Start Python now, in the environment whose interpreter is `python`. Optional: the first object
/// made does it otherwise, with $HOIEDGE_PYTHON or else the environment that the build used.
void start(const std::string& python = {});

}  // namespace hoiedge
