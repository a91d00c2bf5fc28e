#include "../bindings.cpp"
int current_stream();
