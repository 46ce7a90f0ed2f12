// A benchmark in C++. All that it needs from benchhouse is the schema in proto/.
//
//   make -C examples/cpp && benchhouse run -- examples/cpp/build/saxpy
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "test_log.pb.h"

int main() {
  constexpr int kSize = 1 << 20, kWarmups = 5, kSamples = 51;
  std::vector<float> x(kSize, 1), y(kSize, 2);
  std::vector<double> seconds;
  for (int run = -kWarmups; run < kSamples; ++run) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kSize; ++i) y[i] += 0.5f * x[i];
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (run >= 0) seconds.push_back(taken.count());
  }

  tensorflow::BenchmarkEntries report;
  tensorflow::BenchmarkEntry& entry = *report.add_entry();
  entry.set_name("saxpy");
  entry.set_iters(kSamples);
  entry.set_timing_method("host-clock");
  entry.set_flops(2.0 * kSize);
  entry.mutable_samples()->Add(seconds.begin(), seconds.end());
  (*entry.mutable_parameters())["n"] = std::to_string(kSize);
  std::sort(seconds.begin(), seconds.end());
  entry.set_wall_time(seconds[kSamples / 2]);
  if (y.back() != 2 + 0.5f * (kWarmups + kSamples)) {
    entry.set_status(tensorflow::BenchmarkEntry::ERROR);
    entry.set_status_message("the result is wrong");
  }

  // `benchhouse run` sets the prefix, and collects every file that starts with it. Without the
  // prefix, the file goes to the working folder, and bench-ingest can read it directly.
  const char* prefix = std::getenv("TEST_REPORT_FILE_PREFIX");
  const std::string path = std::string(prefix ? prefix : "") + "saxpy.pb";
  std::ofstream file(path, std::ios::binary);
  if (!report.SerializeToOstream(&file) || !file.flush()) {
    std::cerr << path << ": cannot be written\n";
    return 1;
  }
}
