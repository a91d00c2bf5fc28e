#pragma once

namespace ptx {

constexpr bool kHasWgmma = false;

uint64_t wgmma_rows(const void* first, int stride);

template <int N, class Sum>
void wgmma_m64k16(Sum d, uint64_t a, uint64_t b, bool keep);

template <class Sum>
void wgmma_pin(Sum d, int count);

void wgmma_begin();
void wgmma_commit();

template <int Pending>
void wgmma_wait();

}  // namespace ptx
