// What the examples read and write: 32-bit float WAV, or raw floats.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

[[noreturn]] inline void fail(const std::string &message) {
    std::fprintf(stderr, "%s\n", message.c_str());
    std::exit(1);
}

struct Signal {
    std::string header;  // a WAV file up to its samples; the output is as long, and reuses it
    int channels = 1;
    std::vector<float> values;

    int size() const { return static_cast<int>(values.size()); }
};

template <class Field>
Field field_at(const std::string &bytes, size_t offset) {
    if (offset + sizeof(Field) > bytes.size()) fail("the WAV file is cut short");
    Field field;
    std::memcpy(&field, &bytes[offset], sizeof field);
    return field;
}

inline Signal read_input(int argc, char **argv) {
    if (argc != 3) fail("usage: program INPUT OUTPUT");
    std::ifstream file(argv[1], std::ios::binary | std::ios::ate);
    if (!file) fail(std::string("cannot read ") + argv[1]);
    std::string bytes(file.tellg(), '\0');
    file.seekg(0).read(bytes.data(), bytes.size());

    Signal signal;
    size_t start = 0, length = bytes.size();
    if (bytes.compare(0, 4, "RIFF") == 0) {
        for (size_t chunk = 12; !start; chunk += 8 + length + length % 2) {
            length = field_at<uint32_t>(bytes, chunk + 4);
            if (bytes.compare(chunk, 4, "data") == 0) start = chunk + 8;
            if (bytes.compare(chunk, 4, "fmt ") != 0) continue;
            if (field_at<uint16_t>(bytes, chunk + 8) != 3 || field_at<uint16_t>(bytes, chunk + 22) != 32)
                fail("the WAV file's samples are not 32-bit floats");
            signal.channels = field_at<uint16_t>(bytes, chunk + 10);
        }
        if (start + length > bytes.size()) fail("the WAV file is cut short");
    }
    signal.header = bytes.substr(0, start);
    signal.values.resize(length / sizeof(float));
    if (signal.values.empty()) fail("the input is empty");
    std::memcpy(signal.values.data(), &bytes[start], signal.values.size() * sizeof(float));
    return signal;
}

inline int finish(const char *path, const Signal &input, const std::vector<float> &output, double kernel_ms) {
    std::ofstream file(path, std::ios::binary);
    file << input.header;
    file.write(reinterpret_cast<const char *>(output.data()), output.size() * sizeof(float));
    if (!file.flush()) fail(std::string("cannot write ") + path);
    std::printf("kernel: %.6f ms\n", kernel_ms);
    return 0;
}
