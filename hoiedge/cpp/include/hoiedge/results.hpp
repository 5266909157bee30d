// What a stream reports: plain values that own their contents and need no Python.
// They mirror hoiedge/results.py. Coordinates are pixels of the picture; times are seconds.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hoiedge {

using Id = std::int64_t;

struct Point {
    double x = 0, y = 0;
};

/// x right, y down, z away from the camera.
struct Vector {
    double x = 0, y = 0, z = 0;
};

struct Box {
    double left = 0, top = 0, right = 0, bottom = 0;
};

struct Gaze {
    Point point{};
    /// The way the head faces, a unit vector.
    std::optional<Vector> direction{};
    /// 64 rows of 64, stretched over the whole picture; empty where the model gives none.
    std::vector<float> heatmap{};
    /// The probability that the target is in the picture.
    std::optional<double> in_frame{};
    /// Between the eyes.
    std::optional<Point> origin{};
    /// 0 to 1: how sure `direction` is.
    std::optional<double> confidence{};
};

struct Intent {
    std::string intention{}, task{};
    /// How likely `task` is.
    double confidence = 0;
    /// Absent where the task is likeliest to end.
    std::optional<std::string> next_intention{};
    /// Of the attention: a unit vector from the head, and where it rests, in metres and in pixels.
    std::optional<Vector> direction{}, point{};
    std::optional<Point> pixel{};
    /// What the intention is about.
    std::vector<Id> objects{};
    /// The terms of the model whose inputs were lacking.
    std::vector<std::string> left_out{};
};

/// A tracked person or object. To give your own, `{id, label, box}` is enough.
struct Entity {
    Id id = 0;
    std::string label{};
    Box box{};
    double score = 1;
    std::optional<Box> head{};
    std::optional<Gaze> gaze{};
    /// The person's left and right wrist.
    std::array<std::optional<Point>, 2> hands{};
    /// Empty, or 9 rows of x, y, z in metres from the hips and a confidence: the head, then the
    /// left and right shoulder, elbow, wrist and hip.
    std::vector<float> skeleton{};

    // `push` does not read the rest.

    /// Which everyday action the person looks most like; the shares add up to 1.
    std::map<std::string, double> actions{};
    std::optional<Intent> intent{};
    /// The names of the stream's zones that it is in.
    std::vector<std::string> zones{};
    /// The scores of those of your phrases that reach the threshold.
    std::map<std::string, double> activities{};
};

/// A person doing something to another entity, `horizon` seconds from now.
struct Interaction {
    Id subject = 0;
    std::string predicate{};
    Id object = 0;
    double score = 0, horizon = 0;
};

/// How the pipeline keeps up with a live source. Rates are per second.
struct Load {
    double lag = 0;
    std::int64_t dropped = 0;
    double fps = 0, keyframe_rate = 0, detector_rate = 0;
    bool overloaded = false;
};

/// One frame's entities, with the interactions of the latest keyframe.
struct Result {
    std::string source{};
    std::int64_t frame = 0;
    double time = 0;
    int width = 0, height = 0;
    std::vector<Entity> entities{};
    std::vector<Interaction> interactions{};
    /// Whether the interactions were worked out on this very frame.
    bool keyframe = false;
    /// Whether there were more pairs than the model takes, so that only the nearest were scored.
    bool truncated = false;
    /// Whether tracks were forgotten just before, as after an outage or a change of size.
    bool restarted = false;
    /// For a live source: the Unix time at which the frame arrived, and how the pipeline keeps up.
    std::optional<double> captured{};
    std::optional<Load> load{};
    /// The score from which Python's events start; lower ones keep them going.
    double event_threshold = 0;

    /// The subject or object of an interaction. Throws `UsageError` for an ID that is not here.
    const Entity& entity(Id id) const;
};

}  // namespace hoiedge
