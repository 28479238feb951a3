/*
 * reservation.c
 *	  Ids that a sender has drawn in advance, and the proof that they are its own.
 *
 * Nothing is stored, so any connection can use a reservation.  Its text is signed instead, with
 * the cluster's secret, which keeps a sender from naming the id of another's message.
 *
 * A crash, a failover or a restore can set the sequence back, and so hand the same ids out again.
 * The signature therefore covers this run of the server and this installation of the extension.
 *
 * A sender can use one of its own ids twice.  That breaks no key: see fill_template() in send.c.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_control.h"
#include "common/hmac.h"
#include "common/sha2.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "base/duration.h"
#include "base/errors.h"
#include "ops/reservation.h"
#include "shmem/segment.h"
#include "store/sequence.h"
#include "store/store.h"

#define SIGNATURE_BYTES 16

typedef struct Signed
{
	Reservation reservation;
	uint8 signature[SIGNATURE_BYTES];
} Signed;

#define TEXT_LENGTH (2 * sizeof(Signed))

static void
sign(const Reservation *reservation, const char *destination, uint8 *signature)
{
	char *subject =
		psprintf("jmsq reservation %lld %u %u %lld %lld %lld %s", (long long) segment_created_at(),
				 MyDatabaseId, store_installation(), (long long) reservation->first_id,
				 (long long) reservation->count, (long long) reservation->made_at, destination);
	pg_hmac_ctx *hmac = pg_hmac_create(PG_SHA256);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];

	if (hmac == NULL ||
		pg_hmac_init(hmac, (uint8 *) GetMockAuthenticationNonce(), MOCK_AUTH_NONCE_LEN) < 0 ||
		pg_hmac_update(hmac, (uint8 *) subject, strlen(subject)) < 0 ||
		pg_hmac_final(hmac, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not sign a reservation: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
	memcpy(signature, digest, SIGNATURE_BYTES);
}

Reservation
reservation_make(int count)
{
	TimestampTz now = segment_stamp();

	return (Reservation){sequence_take_ids(count), count, now - now % USECS_PER_MSEC};
}

char *
reservation_sign(const Reservation *reservation, const char *destination)
{
	Signed whole = {*reservation};
	char *source = palloc0(TEXT_LENGTH + 1);

	sign(reservation, destination, whole.signature);
	hex_encode((const char *) &whole, sizeof(whole), source);
	return source;
}

static bool
is_genuine(const Signed *whole, const char *destination)
{
	uint8 expected[SIGNATURE_BYTES];
	uint8 difference = 0;

	sign(&whole->reservation, destination, expected);

	/* In constant time. */
	for (int i = 0; i < SIGNATURE_BYTES; i++)
		difference |= expected[i] ^ whole->signature[i];
	return difference == 0;
}

Reservation
reservation_accept(const char *source, const char *destination)
{
	Signed whole;

	if (strlen(source) != TEXT_LENGTH || strspn(source, "0123456789abcdef") != TEXT_LENGTH)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("reservation is malformed"),
				errhint("Pass the column \"reservation\" of jmsq.reserve_ids unchanged."));
	hex_decode(source, TEXT_LENGTH, (char *) &whole);
	if (!is_genuine(&whole, destination))
		ereport(
			ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
			errmsg("reservation is not valid for \"%s\"", destination),
			errdetail("It was made for another destination, or before the server last started."),
			errhint("Reserve ids anew."));
	return whole.reservation;
}

void
reservation_check_ids(const Reservation *reservation, int64 first_id, int count)
{
	if (first_id < reservation->first_id ||
		first_id - reservation->first_id > reservation->count - count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("an id is not in its reservation"),
				errhint("Use those from %lld to %lld.", (long long) reservation->first_id,
						(long long) (reservation->first_id + reservation->count - 1)));
}
