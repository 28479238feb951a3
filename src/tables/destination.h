/*
 * destination.h
 *	  The rows that describe queues, topics and subscriptions.
 */
#ifndef JMSQ_DESTINATION_H
#define JMSQ_DESTINATION_H

#include "access/transam.h"
#include "nodes/pg_list.h"

#include "base/position.h"
#include "store/stored_role.h"

/* The values are stored. */
typedef enum DestinationKind
{
	KIND_QUEUE = 'q',
	KIND_TOPIC = 't',
	KIND_SUBSCRIPTION = 's'
} DestinationKind;

#define DEFAULT_MAX_DELIVERIES 10
#define MAX_DELIVERIES_UNSET (-1)
#define DEFAULT_RATE_PERIOD_MS 1000

/* A subscription's revision rises by this much when it is replaced, and otherwise by one. */
#define REVISIONS_A_GENERATION (INT64CONST(1) << 32)

typedef struct Destination
{
	QueueId id;
	char *name;
	DestinationKind kind;
	bool transient; /* temporary or non-durable: it lasts while a connection is attached */
	int64 revision; /* 0 if it was made on first use and has not been changed */
	int64 row_id;	/* differs after every change, even one that was rolled back */
	bool paused;

	/* Set by a read of one key: this transaction, if it made a row; another that deletes one. */
	TransactionId inserter;
	TransactionId changer;

	int32 max_deliveries;
	int64 redelivery_delay_ms;
	double redelivery_multiplier;
	int64 max_redelivery_delay_ms;
	char *dead_letter_queue; /* NULL for the default */
	char *expiry_queue;
	int64 default_ttl_ms;
	int64 max_length;
	int64 dedupe_window_ms;
	double redelivery_jitter;
	int64 retention_ms;
	char *last_value_property;
	int32 max_in_flight;
	int32 rate;
	int64 rate_period_ms;
	char *tenant_property;
	int32 tenant_max_in_flight;
	int32 tenant_rate;
	bool has_tenant_limits; /* some tenant has, or had, limits of its own */

	/* Of subscriptions. */
	char *topic;
	int64 route; /* shared by all with the same topic; set when it is read */
	char *selector;
	bool shared;
	bool no_local;
	bool is_removed; /* only its tombstone is left: see destination/removal.c */

	/* Of subscriptions and temporary destinations. */
	StoredRole creator;
	char *reach; /* see destination/reach.c; NULL if none is stored */
	int attached_count;
	int64 *attached; /* connection tokens, of which some may have ended */
} Destination;

/* All that is stored under a key, as seen by one who is about to change it. */
typedef struct DestinationRows
{
	Destination *current;	   /* or NULL; "attached" has other transactions' attachments too */
	TransactionId changer;	   /* is configuring, subscribing or removing */
	TransactionId creator;	   /* is making it on first use */
	TransactionId topic_maker; /* is making it a topic */
	bool becoming_queue;
	bool becoming_subscription;
	List *rows;
} DestinationRows;

typedef struct KeySet
{
	int64 *keys;
	int count;
} KeySet;

extern QueueId destination_id(const char *name);
extern const char *destination_kind_name(DestinationKind kind);
extern Destination *destination_new(const char *name, DestinationKind kind);
extern Destination *destination_copy(const Destination *destination);
extern void destination_free(Destination *copy);

/* Makes the settings what users are shown.  The result is not for storing. */
extern void destination_spell_out_defaults(Destination *destination);

/* These read what is last committed, plus this transaction's changes. */
extern Destination *destination_read(QueueKey key);
extern List *destination_read_all(void);
extern List *destination_read_tombstones(void);
extern int64 destination_longest_retention(void);

/* Pointers to the ids of all that exist or are being made.  An id can come twice. */
extern List *destination_list_ids(void);

/* These need the key's brief lock. */
extern DestinationRows destination_read_for_change(QueueKey key);
extern void destination_insert(const Destination *destination);
extern void destination_replace(const DestinationRows *old, Destination *destination);
extern void destination_delete(const DestinationRows *old);

/* Deletes a subscription, and gives its settings to a namesake that is yet to be inserted. */
extern void destination_hand_over(const DestinationRows *old, Destination *replacement);

/* The routes of the subscriptions that may match a topic. */
extern KeySet destination_routes(const char *topic);

/* The keys of those with one route.  Sets the flag if another transaction is adding one. */
extern KeySet destination_read_route(int64 route, bool *is_growing);

/* Those that match a topic, and that other transactions are making or changing. */
extern KeySet destination_read_coming_subscribers(const char *topic);

/* The topics that match and may keep history, if only by what others have yet to commit. */
extern KeySet destination_read_recording_topics(const char *pattern);

#endif
