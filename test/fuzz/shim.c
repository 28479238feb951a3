/*
 * shim.c
 *	  Just enough of a backend for the fuzz targets to run the product's code without a server.
 *
 * String and encoding functions are PostgreSQL's own, from libpgcommon and libpgport.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/varlena.h"

#include "shim.h"

/* Each palloc is a malloc of its own, so that the sanitizer knows its bounds. */
typedef struct Chunk
{
	struct Chunk *next;
	size_t size;
	char data[FLEXIBLE_ARRAY_MEMBER];
} Chunk;

jmp_buf *shim_error_handler;
ShimError shim_error;
int shim_encoding = PG_UTF8;
volatile sig_atomic_t InterruptPending;

static Chunk *chunks;

void
shim_reset(void)
{
	while (chunks != NULL)
	{
		Chunk *next = chunks->next;

		free(chunks);
		chunks = next;
	}
}

char *
shim_copy(const void *data, size_t size)
{
	return memcpy(palloc(size), data, size);
}

bool
shim_is_text(const char *string)
{
	int length = (int) strlen(string);

	return pg_encoding_verifymbstr(shim_encoding, string, length) == length;
}

void
shim_fail(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
	abort();
}

void *
palloc(Size size)
{
	Chunk *chunk = malloc(offsetof(Chunk, data) + size);

	REQUIRE(chunk != NULL);
	chunk->next = chunks;
	chunk->size = size;
	chunks = chunk;
	return chunk->data;
}

void *
palloc0(Size size)
{
	return memset(palloc(size), 0, size);
}

void *
repalloc(void *pointer, Size size)
{
	const Chunk *chunk = (const Chunk *) ((char *) pointer - offsetof(Chunk, data));

	return memcpy(palloc(size), pointer, Min(size, chunk->size));
}

void
pfree(void *pointer)
{
	/* shim_reset() frees it. */
}

char *
pnstrdup(const char *in, Size len)
{
	size_t length = strnlen(in, len);

	return memcpy(palloc0(length + 1), in, length);
}

char *
pstrdup(const char *in)
{
	return pnstrdup(in, strlen(in));
}

int
pg_mbcliplen(const char *mbstr, int len, int limit)
{
	int clipped = 0;

	while (clipped < len &&
		   clipped + pg_encoding_mblen(shim_encoding, mbstr + clipped) <= Min(len, limit))
		clipped += pg_encoding_mblen(shim_encoding, mbstr + clipped);
	return clipped;
}

int
pg_encoding_mb2wchar_with_len(int encoding, const char *from, pg_wchar *to, int len)
{
	return pg_wchar_table[encoding].mb2wchar_with_len((const unsigned char *) from, to, len);
}

/* It only picks the name that a hint gives, so any measure will do. */
int
varstr_levenshtein(const char *source, int slen, const char *target, int tlen, int ins_c, int del_c,
				   int sub_c, bool trusted)
{
	return abs(slen - tlen) + (memcmp(source, target, Min(slen, tlen)) != 0);
}

bool
errstart(int elevel, const char *domain)
{
	shim_error = (ShimError){0};
	return elevel >= ERROR;
}

bool
errstart_cold(int elevel, const char *domain)
{
	return errstart(elevel, domain);
}

void
errfinish(const char *filename, int lineno, const char *funcname)
{
	if (shim_error_handler == NULL)
		shim_fail(shim_error.message, filename, lineno);
	longjmp(*shim_error_handler, 1);
}

int
errcode(int sqlerrcode)
{
	shim_error.sqlstate = sqlerrcode;
	return 0;
}

int
errmsg(const char *fmt, ...)
{
	va_list arguments;

	va_start(arguments, fmt);
	vsnprintf(shim_error.message, sizeof(shim_error.message), fmt, arguments);
	va_end(arguments);
	return 0;
}

int
errhint(const char *fmt, ...)
{
	shim_error.has_hint = true;
	return 0;
}

void
#if PG_VERSION_NUM >= 160000
ExceptionalCondition(const char *conditionName, const char *fileName, int lineNumber)
#else
ExceptionalCondition(const char *conditionName, const char *errorType, const char *fileName,
					 int lineNumber)
#endif
{
	shim_fail(conditionName, fileName, lineNumber);
}

int
GetDatabaseEncoding(void)
{
	return shim_encoding;
}

void
ProcessInterrupts(void)
{
}

void
check_stack_depth(void)
{
}
