/*
 * settings.h
 *	  The jmsq.* configuration parameters.
 */
#ifndef JMSQ_SETTINGS_H
#define JMSQ_SETTINGS_H

typedef enum AckMode
{
	ACK_AUTO,
	ACK_TRANSACTED,
	ACK_DUPS_OK,
	ACK_CLIENT
} AckMode;

typedef struct Settings
{
	int default_ack_mode; /* an AckMode, or -1; see settings_default_ack_mode() */
	int default_priority;
	int64 default_ttl_ms;
	bool default_persistent;
	bool auto_create;
	int max_message_size;
	int max_unacknowledged;
	int max_receive_size;
	int max_tracked_queues;
	int health_threshold_ms;
	bool use_hints;
	int max_handler_workers;
	bool run_jobs;
} Settings;

extern Settings settings;

extern void settings_define(void);

/* These raise 22023 for a mode that is not known. */
extern AckMode settings_default_ack_mode(void);
extern AckMode settings_parse_ack_mode(const char *keyword);

#endif
