/* A wait that ends just before the process does is seen too late to read its methods. So they are learnt meanwhile. */
#pragma once

#include "runtime/runtime.h"

/* Blocks. Reads the stacks of the threads that are waiting now, and keeps the methods that they return to. */
void dotnet_learn_waiting_methods(struct runtime_instance *instance);
