// A host that has no memory for the timer's buffers.
#include <stddef.h>

void *__libc_malloc(size_t);
void *malloc(size_t size) { return size == 1 << 20 ? NULL : __libc_malloc(size); }
