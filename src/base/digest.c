/*
 * digest.c
 *	  SipHash-2-4 of text in UTF-8.
 *
 * The server's own hash functions depend on byte order and encoding, so their results would not
 * survive a dump and restore.  Wherever a collision would matter, callers compare the text too.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "base/digest.h"

static inline uint64
rotate_left(uint64 word, int bits)
{
	return (word << bits) | (word >> (64 - bits));
}

static inline void
mix(uint64 v[4], int rounds)
{
	while (rounds-- > 0)
	{
		v[0] += v[1];
		v[2] += v[3];
		v[1] = rotate_left(v[1], 13) ^ v[0];
		v[3] = rotate_left(v[3], 16) ^ v[2];
		v[0] = rotate_left(v[0], 32) + v[3];
		v[2] += v[1];
		v[1] = rotate_left(v[1], 17) ^ v[2];
		v[3] = rotate_left(v[3], 21) ^ v[0];
		v[2] = rotate_left(v[2], 32);
	}
}

static inline void
absorb(uint64 v[4], uint64 word)
{
	v[3] ^= word;
	mix(v, 2);
	v[0] ^= word;
}

/* The key's first half is the seed, and its second half is zero. */
int64
digest_bytes(int64 seed, const char *data, int length)
{
	uint64 v[4] = {UINT64CONST(0x736f6d6570736575) ^ seed, UINT64CONST(0x646f72616e646f6d),
				   UINT64CONST(0x6c7967656e657261) ^ seed, UINT64CONST(0x7465646279746573)};
	uint64 word = 0;

	for (int i = 0; i < length; i++)
	{
		word |= (uint64) (uint8) data[i] << (8 * (i % 8));
		if (i % 8 == 7)
		{
			absorb(v, word);
			word = 0;
		}
	}
	absorb(v, word | (uint64) (length & 0xFF) << 56);
	v[2] ^= 0xFF;
	mix(v, 4);
	return (int64) (v[0] ^ v[1] ^ v[2] ^ v[3]);
}

static bool
needs_conversion(const char *data, int length)
{
	int encoding = GetDatabaseEncoding();

	/* The last two cannot be converted. */
	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII || encoding == PG_MULE_INTERNAL)
		return false;
	for (int i = 0; i < length; i++)
		if (IS_HIGHBIT_SET(data[i]))
			return true;
	return false;
}

int64
digest_text(int64 seed, const char *data, int length)
{
	if (needs_conversion(data, length))
	{
		data = pg_server_to_any(data, length, PG_UTF8);
		length = (int) strlen(data);
	}
	return digest_bytes(seed, data, length);
}

int64
digest_string(int64 seed, const char *string)
{
	return digest_text(seed, string, (int) strlen(string));
}
