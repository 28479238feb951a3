/*
 * filter.h
 *	  Applies selectors to messages, and parses each text only once for the connection.
 */
#ifndef JMSQ_FILTER_H
#define JMSQ_FILTER_H

#include "selector/selector.h"
#include "tables/message.h"

/* NULL stands for no selector, which matches everything. */
typedef struct Filter Filter;

/* Gives NULL for NULL or blank text.  The result is good until the next call. */
extern const Filter *filter_compile(const char *source);

/* The same for a selector that the caller has just given, as against a stored one.  It warns. */
extern const Filter *filter_accept(const char *source);

/* After a pass over a queue, warns of a name that looks like a header's and no message had. */
extern void filter_end_pass(const Filter *filter);

/* For a match that is to be changed or replayed: raises JQ002 if it matches through a mistake. */
extern void filter_check_match(const Filter *filter, const Message *message);
extern void filter_check_row(const Filter *filter, const MessageRow *row);

typedef struct Judgement
{
	bool is_mistaken; /* the selector has a likely mistake, for all that this message shows */
	bool has_suspect; /* the message has a property that is named like a header */
} Judgement;

extern Judgement filter_judge(const Filter *filter, const Message *message);

/* The first likely mistake, or NULL.  On request, names that look like headers' count. */
extern const SelectorSlip *filter_first_mistake(const Filter *filter, bool with_suspects);

/* Do two selectors differ only in how they are written?  Either may be NULL. */
extern bool filter_is_same(const char *a, const char *b);

extern bool filter_matches(const Filter *filter, const Message *message);
extern bool filter_matches_row(const Filter *filter, const MessageRow *row);

/* Is it absent, or the plain TRUE by which a bulk call means every message? */
extern bool filter_takes_all(const Filter *filter);

/* Sets *is_miscased if only the case of properties' names keeps it from matching. */
extern bool filter_matches_or_miscases(const Filter *filter, const Message *message,
									   bool *is_miscased);

/* Equal for equal selectors, and 0 for none. */
extern int64 filter_tag(const Filter *filter);

/* Does a row that fails to match once fail for ever? */
extern bool filter_is_stable(const Filter *filter);

/* Does it ask for a correlation id that this connection has hardly asked for before? */
extern bool filter_is_one_off(const Filter *filter);

/* Which index can find all its matches in the queue. */
extern MessageSubset filter_subset(const Filter *filter, QueueKey queue);

/* Must every match have one id?  It is 0, which no message has, if the text is not "ID:n". */
extern bool filter_message_id(const Filter *filter, int64 *id);

#endif
