/*
 * reservation.h
 *	  Ids that a sender has drawn in advance, and the proof that they are its own.
 */
#ifndef JMSQ_RESERVATION_H
#define JMSQ_RESERVATION_H

#include "datatype/timestamp.h"

typedef struct Reservation
{
	int64 first_id;
	int64 count;
	TimestampTz made_at; /* a whole millisecond */
} Reservation;

extern Reservation reservation_make(int count);

/* Gives the text that stands for it in sends to one destination. */
extern char *reservation_sign(const Reservation *reservation, const char *destination);

/* Raises an error unless the text is genuine. */
extern Reservation reservation_accept(const char *source, const char *destination);

/* Raises an error unless it has the ids from "first_id" on. */
extern void reservation_check_ids(const Reservation *reservation, int64 first_id, int count);

#endif
