// host VIDEO FRAMES: the C++ side of __main__.py. For each line "THREADS PUSHES GIVEN" it plays
// that scenario, and answers with the seconds, the resident megabytes and a checksum of the
// results.
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <future>
#include <hoiedge/hoiedge.hpp>
#include <iostream>

static double resident_megabytes() {
    double size, pages;
    std::ifstream("/proc/self/statm") >> size >> pages;
    return pages * double(getpagesize()) / 1e6;
}

int main(int, char** arguments) {
    std::vector<std::vector<std::uint8_t>> pixels;
    std::vector<hoiedge::Frame> frames;
    hoiedge::Video video(arguments[1]);
    while (frames.size() < std::stoul(arguments[2])) {
        hoiedge::Frame frame = video.next().value();
        frame.data =
            pixels.emplace_back(frame.data, frame.data + frame.stride * frame.height).data();
        frames.push_back(frame);
    }
    hoiedge::Settings settings;
    settings.device = "cpu";
    const hoiedge::Pipeline pipeline(settings);

    std::size_t threads, pushes, given;
    const auto play = [&] {
        hoiedge::Stream stream = pipeline.stream();
        double sum = 0;
        for (std::size_t k = 0; k < pushes; k++) {
            hoiedge::Frame frame = frames[k % frames.size()];
            frame.time = double(k) / 30;
            const hoiedge::Id id = 2 * hoiedge::Id(k / 100);
            const auto result =
                !given ? stream.push(frame)
                       : stream.push(frame, {{id, "person", {220, 50, 300, 240}},
                                             {id + 1, "bicycle", {170, 150, 360, 280}}});
            for (const auto& entity : result.entities) sum += entity.box.left;
            for (const auto& interaction : result.interactions) sum += interaction.score;
        }
        return sum;
    };
    std::cout.precision(17);
    while (std::cin >> threads >> pushes >> given) {
        const auto start = std::chrono::steady_clock::now();
        std::vector<std::future<double>> running;
        while (running.size() < threads) running.push_back(std::async(std::launch::async, play));
        double sum = 0;
        for (auto& thread : running) sum += thread.get();
        const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
        std::cout << seconds.count() << " " << resident_megabytes() << " " << sum << std::endl;
    }
}
