#include "test/harness.h"

int main(int argc, char** argv) { return run_tests(argc > 1 ? argv[1] : ""); }
