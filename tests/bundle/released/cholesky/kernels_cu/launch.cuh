#pragma once
#include "api.h"
void launch();
