// A plain Sarsa(0.9) on Mountain Car: 10 tilings of 10x10, replacing traces in a list of live ones.
// It does 30 runs of 100,000 steps and prints the mean number of episodes.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

constexpr int TILINGS = 10, SIDE = 11, FEATURES = TILINGS * SIDE * SIDE, RUNS = 30;

int main() {
  std::mt19937_64 random(0);
  std::uniform_real_distribution<double> uniform;
  long episodes = 0;
  for (int run = 0; run < RUNS; run++) {
    std::vector<double> weights(3 * FEATURES), traces(3 * FEATURES);
    std::vector<int> live;
    int active[TILINGS], action;
    double position = -0.5, velocity = 0;
    auto value = [&](int a) {
      double sum = 0;
      for (int feature : active) sum += weights[a * FEATURES + feature];
      return sum;
    };
    auto choose = [&] {
      double x = (position + 1.2) / 0.18, y = (velocity + 0.07) / 0.014;
      for (int t = 0; t < TILINGS; t++)
        active[t] = (t * SIDE + int(y + 3 * t % 10 * 0.1)) * SIDE + int(x + t * 0.1);
      double values[] = {value(0), value(1), value(2)};
      action = uniform(random) < 0.1 ? random() % 3 : std::max_element(values, values + 3) - values;
      return values[action];
    };
    choose();
    for (int step = 0; step < 100000; step++) {
      double delta = -1 - value(action);
      for (int feature : active) {
        int i = action * FEATURES + feature;
        if (traces[i] == 0) live.push_back(i);
        traces[i] = 1;
      }
      velocity += (action - 1) * 0.001 - 0.0025 * std::cos(3 * position);
      velocity = std::clamp(velocity, -0.07, 0.07);
      position = std::clamp(position + velocity, -1.2, 0.6);
      if (position == -1.2) velocity = 0;
      bool ended = position >= 0.5;
      if (!ended) delta += choose();
      size_t kept = 0;
      for (int i : live) {
        weights[i] += 0.05 * delta * traces[i];
        traces[i] *= ended ? 0 : 0.9;
        if (traces[i] > 1e-4) live[kept++] = i; else traces[i] = 0;
      }
      live.resize(kept);
      if (ended) {
        episodes++;
        position = -0.6 + 0.2 * uniform(random), velocity = 0;
        choose();
      }
    }
  }
  std::printf("%ld\n", episodes / RUNS);
}
