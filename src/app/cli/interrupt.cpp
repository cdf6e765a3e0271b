#include "app/cli/interrupt.h"

#include <csignal>
#include <initializer_list>

namespace weigh {
namespace {

std::atomic<bool> interrupted{false};

void on_signal(int number) {
  interrupted = true;
  std::signal(number, SIG_DFL);
}

}  // namespace

const std::atomic<bool>* interrupt_flag() { return &interrupted; }

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // nohup and background shells ignore some of these on purpose.
    if (std::signal(number, on_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  // A file size limit then fails the write, instead of ending the process.
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace weigh
