/*
 * name.c
 *	  The rules for destination names, and what is derived from a name.
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "base/digest.h"
#include "base/errors.h"
#include "base/name.h"
#include "base/name_mistake.h"
#include "base/pattern.h"
#include "base/random.h"

#define MAX_NAME_BYTES 200
#define MAX_DERIVED_NAME_BYTES 400
#define GENERATED_PREFIX "jmsq."
#define DEAD_LETTER_SUFFIX ".DLQ"
#define SUFFIX_BYTES ((int) sizeof(DEAD_LETTER_SUFFIX) - 1)
#define CHANNEL_PREFIX "jmsq_"

/* What shows as nothing, and is neither a control character nor white space. */
typedef struct Invisible
{
	pg_wchar first;
	pg_wchar last;
	bool is_modifier; /* it chooses the look of an emoji or ideograph before it */
} Invisible;

static const Invisible invisibles[] = {
	{0x00AD, 0x00AD, false},   /* soft hyphen */
	{0x034F, 0x034F, false},   /* grapheme joiner */
	{0x061C, 0x061C, false},   /* Arabic letter mark */
	{0x115F, 0x1160, false},   /* Hangul fillers */
	{0x17B4, 0x17B5, false},   /* Khmer inherent vowels */
	{0x180B, 0x180D, true},	   /* Mongolian variation selectors */
	{0x180E, 0x180F, false},   /* Mongolian vowel separator */
	{0x200B, 0x200F, false},   /* zero-width space, joiners and direction marks */
	{0x202A, 0x202E, false},   /* direction embeddings */
	{0x2060, 0x206F, false},   /* word joiner, invisible operators and direction isolates */
	{0x2800, 0x2800, false},   /* blank Braille cell */
	{0x3164, 0x3164, false},   /* Hangul filler */
	{0xFE00, 0xFE0F, true},	   /* variation selectors */
	{0xFEFF, 0xFEFF, false},   /* byte order mark */
	{0xFFA0, 0xFFA0, false},   /* half-width Hangul filler */
	{0xFFF0, 0xFFFB, false},   /* annotation marks */
	{0x1BCA0, 0x1BCA3, false}, /* shorthand controls */
	{0x1D173, 0x1D17A, false}, /* musical controls */
	{0xE0000, 0xE0FFF, true},  /* tags, and more variation selectors */
};

/* The character's Unicode code point, or a letter's if the encoding does not tell. */
static pg_wchar
code_point(const char *character)
{
	const unsigned char *bytes = (const unsigned char *) character;

	if (!IS_HIGHBIT_SET(*bytes) || GetDatabaseEncoding() == PG_LATIN1)
		return *bytes;
	return GetDatabaseEncoding() == PG_UTF8 ? utf8_to_unicode(bytes) : 'x';
}

static bool
is_control(pg_wchar c)
{
	return c < 0x20 || (c >= 0x7F && c <= 0x9F);
}

int
name_find_control(const char *text, int length)
{
	int encoding = GetDatabaseEncoding();

	for (const char *at = text; at < text + length;
		 at += IS_HIGHBIT_SET(*at) ? pg_encoding_mblen(encoding, at) : 1)
		if (is_control(code_point(at)))
			return (int) code_point(at);
	return -1;
}

static const Invisible *
find_invisible(pg_wchar c)
{
	for (size_t i = 0; i < lengthof(invisibles) && invisibles[i].first <= c; i++)
		if (c <= invisibles[i].last)
			return &invisibles[i];
	return NULL;
}

/* Is the last character invisible, and no part of a visible one? */
static bool
ends_invisibly(const pg_wchar *codes, int count)
{
	int at = count - 1;
	const Invisible *invisible = find_invisible(codes[at]);

	if (invisible == NULL)
		return false;
	while (invisible != NULL && invisible->is_modifier && at > 0)
		invisible = find_invisible(codes[--at]);
	return invisible != NULL || codes[at] < 0x80;
}

int
name_invisible_edge(const char *name)
{
	int encoding = GetDatabaseEncoding();
	int length = (int) strlen(name);
	pg_wchar codes[MAX_DERIVED_NAME_BYTES + 1];
	int count;

	/* Such a database takes bytes as they come, and they mostly come as UTF-8. */
	if (encoding == PG_SQL_ASCII && pg_encoding_verifymbstr(PG_UTF8, name, length) == length)
		encoding = PG_UTF8;
	if ((encoding != PG_UTF8 && encoding != PG_LATIN1) || length == 0 ||
		length > MAX_DERIVED_NAME_BYTES)
		return 0;

	count = pg_encoding_mb2wchar_with_len(encoding, name, codes, length);
	if (find_invisible(codes[0]) != NULL)
		return (int) codes[0];
	return ends_invisibly(codes, count) ? (int) codes[count - 1] : 0;
}

static bool
is_space(pg_wchar c)
{
	return c == ' ' || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
		   c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

bool
name_has_outer_space(const char *name)
{
	const char *last = name + pg_mbcliplen(name, (int) strlen(name), (int) strlen(name) - 1);

	return is_space(code_point(name)) || is_space(code_point(last));
}

static bool
has_dead_letter_suffix(const char *name, int length)
{
	return length >= SUFFIX_BYTES &&
		   memcmp(name + length - SUFFIX_BYTES, DEAD_LETTER_SUFFIX, SUFFIX_BYTES) == 0;
}

static bool
is_excused(const char *name, NameIsStored is_stored)
{
	return !pg_is_ascii(name) && is_stored(name);
}

/* Every name has a dead-letter queue, so the suffix does not count against the limit. */
static void
check_length(const char *name, const char *what, NameIsStored is_stored)
{
	int length = (int) strlen(name);
	int stem = length;

	if (length == 0)
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION), errmsg("%s is empty", what),
				errhint("Use 1 to %d bytes.", MAX_NAME_BYTES));

	while (stem > MAX_NAME_BYTES && has_dead_letter_suffix(name, stem))
		stem -= SUFFIX_BYTES;
	if ((stem > MAX_NAME_BYTES || length > MAX_DERIVED_NAME_BYTES) && !is_excused(name, is_stored))
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("%s is too long: %d bytes", what, length),
				errhint("Use 1 to %d bytes.", MAX_NAME_BYTES));
}

static void
check_text(const char *name, const char *what, NameIsStored is_stored)
{
	int encoding = GetDatabaseEncoding();
	pg_wchar last = 0;

	check_length(name, what, is_stored);
	for (const char *at = name; *at != '\0';
		 at += IS_HIGHBIT_SET(*at) ? pg_encoding_mblen_bounded(encoding, at) : 1)
	{
		last = code_point(at);
		if (is_control(last) && !is_excused(name, is_stored))
			ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
					errmsg("%s contains the control character U+%04X", what, last),
					errhint("Remove it; a line break left over from a file is the usual cause."));
	}
	if ((is_space(code_point(name)) || is_space(last)) && !is_excused(name, is_stored))
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("%s \"%s\" begins or ends with white space", what, name),
				errhint("Trim it."));
}

void
name_check(const char *name, const char *what, NameIsStored is_stored)
{
	const char *wildcard;

	check_text(name, what, is_stored);
	wildcard = strpbrk(name, "*#");
	if (wildcard != NULL)
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("%s \"%s\" contains the wildcard \"%c\"", what, name, *wildcard),
				errhint("Only jmsq.subscribe, jmsq.grant and jmsq.revoke take a pattern."));
}

void
name_check_pattern(const char *pattern, NameIsStored is_stored)
{
	check_text(pattern, "name or pattern", is_stored);
	if (!pattern_is_valid(pattern))
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("pattern \"%s\" has a wildcard inside a word", pattern),
				errhint("\"*\" and \"#\" stand alone between dots, as in \"orders.*.paid\".%s",
						strchr(pattern, '/') != NULL ? " A slash does not split words." : ""));
}

void
name_check_visible(const char *name)
{
	int invisible = name_invisible_edge(name);

	if (invisible != 0)
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("name \"%s\" begins or ends with the invisible character U+%04X", name,
					   invisible),
				errhint(NAME_HINT_INVISIBLE));
}

void
name_check_new(const char *name)
{
	name_check_visible(name);
	name_mistake_warn(name);
}

QueueKey
name_key(const char *name)
{
	return digest_string(0, name) & ~QUEUE_KEY_RANK_BITS;
}

char *
name_channel(const char *name)
{
	char *channel = psprintf(CHANNEL_PREFIX "%s", name);
	int length = (int) strlen(channel);
	char *hash;

	if (length < NAMEDATALEN)
		return channel;
	hash = psprintf("_%016llx", (unsigned long long) digest_string(0, name));
	length = pg_mbcliplen(channel, length, NAMEDATALEN - 1 - (int) strlen(hash));
	return psprintf("%.*s%s", length, channel, hash);
}

/* The dead-letter queue of the queue "jmsq" only looks like one. */
bool
name_is_generated(const char *name)
{
	int prefix = (int) strlen(GENERATED_PREFIX);
	int stem;

	if (strncmp(name, GENERATED_PREFIX, prefix) != 0)
		return false;
	for (stem = (int) strlen(name); has_dead_letter_suffix(name, stem);)
		stem -= SUFFIX_BYTES;
	return stem >= prefix;
}

char *
name_generate(const char *kind)
{
	char secret[16];
	char hex[2 * sizeof(secret) + 1] = {0};

	random_secret(secret, sizeof(secret));
	hex_encode(secret, sizeof(secret), hex);
	return psprintf(GENERATED_PREFIX "%s.%s", kind, hex);
}

bool
name_is_dead_letter_queue(const char *name)
{
	return has_dead_letter_suffix(name, (int) strlen(name));
}

char *
name_dead_letter_queue(const char *name)
{
	return psprintf("%s" DEAD_LETTER_SUFFIX, name);
}

char *
name_dead_letter_origin(const char *name)
{
	Assert(name_is_dead_letter_queue(name));
	return pnstrdup(name, strlen(name) - SUFFIX_BYTES);
}

char *
name_meant_dead_letter_origin(const char *name)
{
	int length = (int) strlen(name);
	int stem = length - SUFFIX_BYTES;

	if (stem <= 0 || has_dead_letter_suffix(name, length))
		return NULL;
	if (strchr("._-", name[stem]) != NULL && pg_strcasecmp(name + stem + 1, "DLQ") == 0)
		return pnstrdup(name, stem);
	return pg_strncasecmp(name, "DLQ.", SUFFIX_BYTES) == 0 ? pstrdup(name + SUFFIX_BYTES) : NULL;
}
