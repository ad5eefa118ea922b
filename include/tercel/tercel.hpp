// The whole C++ API.
#pragma once

#include "tercel/benchmark.h"
#include "tercel/error.h"
#include "tercel/files.h"
#include "tercel/inspect.h"
#include "tercel/model.h"
#include "tercel/options.h"
#include "tercel/progress.h"
#include "tercel/pull.h"
#include "tercel/question_answerer.h"
#include "tercel/squad.h"
#include "tercel/tensor.h"
#include "tercel/tensor_files.h"
#include "tercel/text.h"
#include "tercel/tokenizer.h"
#include "tercel/verify.h"
#include "tercel/version.h"
