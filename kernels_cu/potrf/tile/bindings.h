// The tile kernel's part of a Python module.
#pragma once
#include "../../python_module.h"
#include "api.h"

static void define_tile_kernel(Module module) {
  module.constant("TICKET_BYTES", ticket_bytes());
  module.function<check_device>("check_device");
  module.function<plan_panel>("plan_panel");
  module.function<factor_panel>("factor_panel");
}
