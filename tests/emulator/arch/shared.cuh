#pragma once
#include "../machine.h"

namespace ptx {

template <class Layout>
Layout& shared_memory() {
  return *static_cast<Layout*>(machine::shared_memory());
}

}  // namespace ptx
