// Results as JSON, exactly. A struct is the list of its members, in the order of Python's class.
#pragma once

#include <hoiedge/results.hpp>
#include <sstream>

namespace hoiedge {

struct Json {
    std::ostringstream out;

    template <class... Values>
    void list(const Values&... values) {
        const char* separator = "[";
        ((out << separator, put(values), separator = ","), ...);
        out << "]";
    }
    template <class Range>
    void each(const Range& values) {
        const char* separator = "";
        out << "[";
        for (const auto& value : values) out << separator, put(value), separator = ",";
        out << "]";
    }

    void put(double value) { out << value; }
    void put(Id value) { out << value; }
    void put(int value) { out << value; }
    void put(bool value) { out << (value ? "true" : "false"); }
    void put(const std::string& text) { out << '"' << text << '"'; }
    template <class Value>
    void put(const std::optional<Value>& value) {
        value ? put(*value) : void(out << "null");
    }
    template <class Value>
    void put(const std::vector<Value>& values) {
        each(values);
    }
    template <class First, class Second>
    void put(const std::pair<First, Second>& pair) {
        list(pair.first, pair.second);
    }
    void put(const std::vector<float>& values) {
        values.empty() ? void(out << "null") : each(values);
    }
    void put(const decltype(Entity::actions)& map) {
        map.empty() ? void(out << "null") : each(map);
    }
    void put(const decltype(Entity::hands)& hands) { each(hands); }
    void put(const Point& p) { list(p.x, p.y); }
    void put(const Vector& v) { list(v.x, v.y, v.z); }
    void put(const Box& b) { list(b.left, b.top, b.right, b.bottom); }
    void put(const Gaze& g) {
        list(g.point, g.direction, g.heatmap, g.in_frame, g.origin, g.confidence);
    }
    void put(const Intent& i) {
        list(i.intention, i.task, i.confidence, i.next_intention, i.direction, i.point, i.pixel,
             i.objects, i.left_out);
    }
    void put(const Entity& e) {
        list(e.id, e.label, e.box, e.score, e.head, e.gaze, e.hands, e.skeleton, e.actions,
             e.intent, e.zones, e.activities);
    }
    void put(const Interaction& i) { list(i.subject, i.predicate, i.object, i.score, i.horizon); }
    void put(const Load& l) {
        list(l.lag, l.dropped, l.fps, l.keyframe_rate, l.detector_rate, l.overloaded);
    }
    void put(const Result& r) {
        list(r.source, r.frame, r.time, std::pair(r.width, r.height), r.entities, r.interactions,
             r.keyframe, r.truncated, r.restarted, r.captured, r.load, r.event_threshold);
    }
};

template <class Value>
std::string json(const Value& value) {
    Json json;
    json.out.precision(17);
    json.put(value);
    return json.out.str();
}

}  // namespace hoiedge
