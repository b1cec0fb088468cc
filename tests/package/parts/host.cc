#include <cstdio>

extern "C" const char* plugin_op();

int main() { std::puts(plugin_op()); }
