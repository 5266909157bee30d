// Prints who does what to which object, and where they look, for each keyframe of a video.
#include <cstdio>
#include <hoiedge/hoiedge.hpp>
#include <string>

static std::string name(const hoiedge::Entity& entity) {
    return entity.label + "#" + std::to_string(entity.id);
}

static void print(const hoiedge::Result& result) {
    for (const auto& interaction : result.interactions) {
        std::printf("%.2f s: %s %s %s %.2f", result.time,
                    name(result.entity(interaction.subject)).c_str(), interaction.predicate.c_str(),
                    name(result.entity(interaction.object)).c_str(), interaction.score);
        if (interaction.horizon > 0) std::printf(" in %g s", interaction.horizon);
        std::printf("\n");
    }
    for (const auto& entity : result.entities)
        if (entity.gaze)
            std::printf("%.2f s: %s looks at (%.0f, %.0f)\n", result.time, name(entity).c_str(),
                        entity.gaze->point.x, entity.gaze->point.y);
}

int main(int count, char** arguments) {
    if (count != 2) {
        std::fprintf(stderr, "usage: hoiedge_example VIDEO\n");
        return 2;
    }
    try {
        // With a camera of your own, fill in a hoiedge::Frame for each of its buffers instead.
        hoiedge::Video video(arguments[1]);
        const hoiedge::Pipeline pipeline;
        hoiedge::Stream stream = pipeline.stream();
        while (const auto frame = video.next()) {
            const hoiedge::Result result = stream.push(*frame);
            if (result.keyframe) print(result);
        }
    } catch (const hoiedge::Error& error) {
        std::fprintf(stderr, "error: %s\n", error.what());
        return 1;
    }
}
