/*
 * shim.h
 *	  Just enough of a backend for the fuzz targets to run the product's code without a server.
 */
#ifndef JMSQ_FUZZ_SHIM_H
#define JMSQ_FUZZ_SHIM_H

#include <setjmp.h>

/* What a raised error said. */
typedef struct ShimError
{
	int sqlstate;
	char message[1024];
	bool has_hint;
} ShimError;

/* ereport(ERROR) fills shim_error and jumps here.  While this is NULL, an error is a finding. */
extern jmp_buf *shim_error_handler;
extern ShimError shim_error;

/* What GetDatabaseEncoding() returns. */
extern int shim_encoding;

/* Frees all that was palloc'd, as the end of a statement would. */
extern void shim_reset(void);

/* A palloc'd copy with no NUL after it, so that the sanitizer sees a read past its end. */
extern char *shim_copy(const void *data, size_t size);

/* Is it valid in shim_encoding, as all text in a server is? */
extern bool shim_is_text(const char *string);

extern _Noreturn void shim_fail(const char *condition, const char *file, int line);

#define REQUIRE(condition) ((condition) ? (void) 0 : shim_fail(#condition, __FILE__, __LINE__))

/* Each target defines this. */
extern int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

#endif
