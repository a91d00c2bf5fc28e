#include "machine.h"

#include <setjmp.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif

Index threadIdx, blockIdx, gridDim;

namespace machine {
namespace {

constexpr size_t kStackBytes = 96 << 10;
constexpr int kPatience = 20000;  // Turns without progress that make a deadlock.

struct Fiber {
  void* resume[5];
  bool started = false;
  const void* stack = nullptr;
  size_t stack_bytes = 0;
};

struct Thread : Fiber {
  Thread() { stack = memory.get(), stack_bytes = kStackBytes; }

  std::unique_ptr<char[]> memory{new char[kStackBytes]};
  bool finished = false, joined_cluster = false;
  uint64_t exchanges = 0;
};

struct Warp {
  Thread lanes[32];
  Offer offers[2][32];  // A lane can be one exchange ahead of the slowest.
  uint64_t offered = 0;
};

struct NamedBarrier {
  int arrived = 0, expected = 0;
  uint64_t completed = 0;
};

struct Cluster {
  std::vector<void*> shared;  // By rank. Null once that thread block has ended.
  size_t arrived = 0;
};

struct ThreadBlock {
  ThreadBlock(int index, int warps, size_t shared_bytes, const std::shared_ptr<Cluster>& cluster)
      : index(index), running(32 * warps), warps(warps), cluster(cluster) {
    if (posix_memalign(&shared, 128, shared_bytes)) fail("out of memory");
    std::memset(shared, 0xff, shared_bytes);
    cluster->shared.push_back(shared);
  }
  ~ThreadBlock() { std::free(std::exchange(cluster->shared[index % cluster->shared.size()], {})); }

  int index, running, votes = 0;
  std::vector<Warp> warps;
  std::shared_ptr<Cluster> cluster;
  void* shared;
  NamedBarrier barriers[16];
};

std::mt19937 dice;
Fiber scheduler;
ThreadBlock* block;
Warp* warp;
Thread* thread;
const std::function<void()>* body;
std::vector<std::function<void()>> deferred;
unsigned lane_order, lanes_served;
int idle_turns;
bool dawdled;

// swapcontext makes a system call, so it only starts a fiber. These jumps do the rest.
[[noreturn, gnu::noinline, gnu::no_sanitize_address]] void jump(Fiber& to) {
  __builtin_longjmp(to.resume, 1);
}

// The next lane of this warp to have its turn, and after the last one the scheduler.
Fiber& next_fiber() {
  while (lanes_served < 32) {
    const unsigned lane = lanes_served++ ^ lane_order;
    thread = &warp->lanes[lane];
    threadIdx.x = threadIdx.x / 32 * 32 + lane;
    if (!thread->finished) return *thread;
  }
  return scheduler;
}

void enter();

[[gnu::noinline, gnu::no_sanitize_address]] void start(Thread& to) {
  static ucontext_t context;
  to.started = true;
  getcontext(&context);
  context.uc_stack.ss_sp = to.memory.get();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, enter, 0);
  setcontext(&context);
}

[[gnu::noinline, gnu::no_sanitize_address]] void transfer(Fiber& from, Fiber& to, bool for_good) {
  [[maybe_unused]] void* fake_stack = nullptr;
  if (__builtin_setjmp(from.resume) == 0) {
    __sanitizer_start_switch_fiber(for_good ? nullptr : &fake_stack, to.stack, to.stack_bytes);
    if (!to.started) start(static_cast<Thread&>(to));
    jump(to);
  }
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

void pass_turn(Fiber& from, bool for_good = false) {
  Fiber& to = next_fiber();
  if (&to != &from) transfer(from, to, for_good);
}

[[gnu::no_sanitize_address]] void enter() {
  Fiber from;
  __sanitizer_finish_switch_fiber(nullptr, &from.stack, &from.stack_bytes);
  // A launch's first thread is always started by the scheduler.
  if (!scheduler.stack) scheduler.stack = from.stack, scheduler.stack_bytes = from.stack_bytes;
  (*body)();
  thread->finished = true;
  --block->running;
  progress();
  pass_turn(*thread, true);
}

// Gives each lane one turn, starting from a random one.
void step(int warp_index) {
  warp = &block->warps[warp_index], threadIdx.x = 32 * warp_index;
  lane_order = dice() % 32, lanes_served = 0;
  pass_turn(scheduler);
}

void finish_one_deferred() {
  std::swap(deferred[dice() % deferred.size()], deferred.back());
  deferred.back()();
  deferred.pop_back();
  progress();
}

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : otherwise;
}

}  // namespace

int multiprocessors() { return setting("EMULATOR_MULTIPROCESSORS", 3); }

void run(int blocks, int threads, size_t shared_bytes, const std::function<void()>& kernel,
         int cluster_blocks) {
  dice.seed(setting("EMULATOR_SEED", 0));
  const size_t capacity = setting("EMULATOR_RESIDENT_BLOCKS", multiprocessors());
  std::vector<int> waiting(blocks / cluster_blocks);
  std::iota(waiting.begin(), waiting.end(), 0);
  std::shuffle(waiting.begin(), waiting.end(), dice);
  body = &kernel, gridDim.x = blocks, dawdled = false;
  scheduler.started = true, scheduler.stack = nullptr;
  progress();

  std::vector<std::unique_ptr<ThreadBlock>> resident;
  while (!waiting.empty() || !resident.empty()) {
    for (; !waiting.empty() && resident.size() < capacity; waiting.pop_back()) {
      const auto cluster = std::make_shared<Cluster>();
      for (int rank = 0; rank < cluster_blocks; ++rank)
        resident.push_back(std::make_unique<ThreadBlock>(waiting.back() * cluster_blocks + rank,
                                                         threads / 32, shared_bytes, cluster));
    }

    const auto chosen = resident.begin() + dice() % resident.size();
    block = chosen->get(), blockIdx.x = block->index;
    const int warp_index = dice() % block->warps.size();
    // A warp keeps its turn while it gets somewhere, which lets warps drift far apart.
    int turns = 1 << dice() % 9;
    do {
      ++idle_turns;
      step(warp_index);
    } while (--turns > 0 && idle_turns == 0);

    if (!deferred.empty() && dice() % 4 == 0) finish_one_deferred();
    if (idle_turns > kPatience) fail("deadlock");
    if (block->running == 0) resident.erase(chosen);
  }
  if (!deferred.empty()) fail("a copy outlived the launch");
  if (std::getenv("EMULATOR_LATE_STAMP") && !dawdled)
    throw std::runtime_error("the launch never wrote the stamp that EMULATOR_LATE_STAMP names");
}

void fail(const char* why) {
  std::fprintf(stderr, "emulator: %s (block %u, thread %u)\n", why, blockIdx.x, threadIdx.x);
  std::abort();
}

void yield() { pass_turn(*thread); }
void progress() { idle_turns = 0; }
void dawdle(uint64_t stamp) {
  if (int(stamp) != setting("EMULATOR_LATE_STAMP", -1)) return;
  dawdled = true;
  for (int turn = 0; turn < 10 * kPatience; ++turn) progress(), yield();
}
void defer(std::function<void()> action) { deferred.push_back(std::move(action)); }
void* shared_memory() { return block->shared; }
int warps_in_block() { return block->warps.size(); }
int& block_votes() { return block->votes; }

std::function<void*()> place_in(int rank, const void* place) {
  if (!thread->joined_cluster) fail("a write to a thread block that may not have started");
  const auto offset = static_cast<const char*>(place) - static_cast<char*>(block->shared);
  return [=, cluster = block->cluster]() -> void* {
    if (!cluster->shared[rank]) fail("a write to a thread block that has ended");
    return static_cast<char*>(cluster->shared[rank]) + offset;
  };
}

void cluster_arrive() { ++block->cluster->arrived, progress(); }

void cluster_wait() {
  const Cluster& cluster = *block->cluster;
  while (cluster.arrived < 32 * block->warps.size() * cluster.shared.size()) yield();
  thread->joined_cluster = true;
}

void barrier(int name, int warps, bool wait) {
  NamedBarrier& named = block->barriers[name];
  const uint64_t completed = named.completed;
  if (named.arrived > 0 && named.expected != warps) fail("warps disagree on a barrier's count");
  named.expected = warps;
  if (++named.arrived == 32 * warps) named.arrived = 0, ++named.completed;
  progress();
  while (wait && named.completed == completed) yield();
}

Offer* begin_exchange() { return warp->offers[thread->exchanges % 2]; }

void finish_exchange() {
  const uint64_t everyone = 32 * ++thread->exchanges;
  ++warp->offered;
  while (warp->offered < everyone) yield();
}

}  // namespace machine
