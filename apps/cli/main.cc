#include <new>

#include "output.h"
#include "subcommands.h"

int main(int argc, char** argv) {
  using namespace tercel::cli;
  try {
    run_command_line(argc, argv, [](Command root) {
      add_qa(root);
      add_eval(root);
      add_run(root);
      add_inspect(root);
      add_bench(root);
      add_verify(root);
      add_pull(root);
    });
    return 0;
  } catch (const UsageError& error) {
    print_message(std::string(error.what()) + " (see --help)");
    return 2;
  } catch (const std::bad_alloc&) {
    print_message("out of memory");
  } catch (const std::exception& error) {
    print_message(error.what());
  }
  return 1;
}
