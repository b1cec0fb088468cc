#include <tensorflow/c/c_api.h>

#include <cstdio>

extern "C" const char* plugin_op();

int main() { std::printf("%s has %s\n", TF_Version(), plugin_op()); }
