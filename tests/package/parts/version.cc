#include <tensorflow/c/c_api.h>

#include <cstdio>

int main() { std::puts(TF_Version()); }
