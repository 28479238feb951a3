/*
 * receipt.c
 *	  The text that names one delivery of one message.
 *
 * A receipt is 42 bytes in URL-safe base 64, which needs no quoting in an array or a literal:
 *
 *	  format and table (1), queue key and rank (8), due (8), id (8), token (8), TID (6), check (3)
 *
 * Numbers are big-endian.  The check tells a mangled receipt from a stale one; it is the token
 * that makes a receipt hard to forge.  Users store receipts, so every format must stay readable.
 */
#include "postgres.h"

#include "port/pg_bswap.h"

#include "base/receipt.h"

#define RECEIPT_BYTES (RECEIPT_LENGTH / 4 * 3)
#define CHECK_BYTES 3
#define FORMAT_LOGGED 0xA8
#define FORMAT_UNLOGGED 0xB8

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/* A buffer has eight bytes to spare, so that a field of any width is one word's copy. */
typedef struct ReceiptBytes
{
	uint8 bytes[RECEIPT_BYTES + sizeof(uint64)];
	int at;
} ReceiptBytes;

static inline void
put(ReceiptBytes *buffer, uint64 value, int width)
{
	uint64 word = pg_hton64(value << (64 - 8 * width));

	memcpy(buffer->bytes + buffer->at, &word, sizeof(word));
	buffer->at += width;
}

static inline uint64
get(ReceiptBytes *buffer, int width)
{
	uint64 word;

	memcpy(&word, buffer->bytes + buffer->at, sizeof(word));
	buffer->at += width;
	return pg_ntoh64(word) >> (64 - 8 * width);
}

/* A polynomial with an odd base, so that no change to a single byte goes unseen. */
static uint32
check_value(const ReceiptBytes *buffer)
{
	const uint32 base = 65599;
	const uint8 *end = buffer->bytes + RECEIPT_BYTES - CHECK_BYTES;
	uint32 sum = 1;

	/* Three bytes at a time, so that fewer products wait for each other. */
	for (const uint8 *in = buffer->bytes; in < end; in += 3)
		sum = sum * (base * base * base) + (in[0] * (base * base) + in[1] * base + in[2]);
	return sum & 0xFFFFFF;
}

/* Each character's value plus one; zero for what is not in the alphabet. */
static const uint8 *
digit_values(void)
{
	static uint8 values[256];

	if (values['A'] == 0)
		for (int i = 0; i < 64; i++)
			values[(uint8) alphabet[i]] = i + 1;
	return values;
}

void
receipt_format(const Receipt *receipt, char *out)
{
	ReceiptBytes buffer = {0};

	put(&buffer, receipt->unlogged ? FORMAT_UNLOGGED : FORMAT_LOGGED, 1);
	put(&buffer, receipt->queue | receipt->position.rank, 8);
	put(&buffer, receipt->position.due, 8);
	put(&buffer, receipt->position.id, 8);
	put(&buffer, receipt->token, 8);
	put(&buffer, ItemPointerGetBlockNumberNoCheck(&receipt->tid), 4);
	put(&buffer, ItemPointerGetOffsetNumberNoCheck(&receipt->tid), 2);
	put(&buffer, check_value(&buffer), CHECK_BYTES);

	for (const uint8 *in = buffer.bytes; in < buffer.bytes + RECEIPT_BYTES; in += 3)
	{
		uint32 triple = in[0] << 16 | in[1] << 8 | in[2];

		*out++ = alphabet[triple >> 18];
		*out++ = alphabet[triple >> 12 & 63];
		*out++ = alphabet[triple >> 6 & 63];
		*out++ = alphabet[triple & 63];
	}
}

static bool
decode(const uint8 *in, ReceiptBytes *buffer)
{
	const uint8 *values = digit_values();

	/* A character that is not in the alphabet counts as -1, which sets the top bit. */
	for (uint8 *out = buffer->bytes; out < buffer->bytes + RECEIPT_BYTES; in += 4)
	{
		uint32 triple = (values[in[0]] - 1U) << 18 | (values[in[1]] - 1U) << 12 |
						(values[in[2]] - 1U) << 6 | (values[in[3]] - 1U);

		if (triple >> 31)
			return false;
		*out++ = triple >> 16;
		*out++ = triple >> 8;
		*out++ = triple;
	}
	return true;
}

bool
receipt_parse(const char *source, int length, Receipt *receipt)
{
	ReceiptBytes buffer = {0};
	uint64 format;
	int64 lane;
	BlockNumber block;

	if (length != RECEIPT_LENGTH || !decode((const uint8 *) source, &buffer))
		return false;

	format = get(&buffer, 1);
	lane = (int64) get(&buffer, 8);
	receipt->unlogged = format == FORMAT_UNLOGGED;
	receipt->queue = lane & ~QUEUE_KEY_RANK_BITS;
	receipt->position.rank = (int) (lane & QUEUE_KEY_RANK_BITS);
	receipt->position.due = (int64) get(&buffer, 8);
	receipt->position.id = (int64) get(&buffer, 8);
	receipt->token = (int64) get(&buffer, 8);
	block = get(&buffer, 4);
	BlockIdSet(&receipt->tid.ip_blkid, block);
	receipt->tid.ip_posid = get(&buffer, 2);

	return (format == FORMAT_LOGGED || format == FORMAT_UNLOGGED) &&
		   receipt->position.rank <= MAX_PRIORITY &&
		   get(&buffer, CHECK_BYTES) == check_value(&buffer);
}
