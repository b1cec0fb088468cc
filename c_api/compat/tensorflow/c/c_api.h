// Lets a program that includes TensorFlow's header build without it.
#pragma once

#include "tracefn/c_api/c_api.h"
