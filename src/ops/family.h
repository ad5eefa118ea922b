// What the file of an operator family needs. Each family lists its operators at its end, in a
// function that operators.cc names.
#pragma once

#include <vector>

#include "base/error.h"
#include "base/shape.h"
#include "ir/builder.h"
#include "ir/call.h"
#include "ir/inference.h"
#include "ir/operator.h"
#include "ops/reference.h"
