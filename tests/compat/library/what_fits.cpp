// Prints a model's size and the quants of it that fit a card: what_fits Qwen/Qwen3-8B rtx4090
#include <weigh/weigh.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: what_fits SOURCE GPU\n";
    return 2;
  }
  try {
    const weigh::InspectReport contents = weigh::inspect({.source = {argv[1]}});
    std::cout << contents.census.parameters.total << " parameters\n";
    const weigh::FitReport report = weigh::fit({.source = {argv[1]}, .setting = {.gpu = argv[2]}});
    for (const weigh::FitOption& option : report.models.front().options) {
      if (option.fits())
        std::cout << option.weights.quant << '\t' << weigh::format_bytes(option.total_bytes()) << '\n';
    }
  } catch (const weigh::Error& error) {
    std::cerr << error.what() << '\n';
    return 3;
  }
}
