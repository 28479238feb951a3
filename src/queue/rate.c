/*
 * rate.c
 *	  Keeps the deliveries of a queue or a tenant within a rate.
 *
 * One more may go out if fewer than the limit have within the last period.  To know that exactly
 * would take the time of each.  A window has only a few bursts, and when there are too many, two
 * are joined under the later time.  That can only make a delivery wait longer, by a few percent of
 * the period.  A window depends on neither the limit nor the period, so it outlasts a change.
 */
#include "postgres.h"

#include "base/duration.h"
#include "queue/rate.h"
#include "shmem/segment.h"

/* Messages take uneven times to reach their consumers, who should see the rate kept too. */
#define MARGIN_PARTS 50
#define MAX_MARGIN_USECS 20000

/* A tenant that comes back this soon after its window has expired finds its row still there. */
#define IDLE_PERIODS 60
#define MAX_IDLE_USECS USECS_PER_MINUTE

/* For how long a delivery counts. */
static int64
life_of(const Rate *rate)
{
	int64 period = rate->queue->rate_period_ms * USECS_PER_MSEC;

	return period + Min(period / MARGIN_PARTS, MAX_MARGIN_USECS);
}

void
rate_read(Rate *rate, Store *store, const Destination *queue, TenantKey tenant, int32 limit)
{
	TimestampTz *times = rate->window.times;
	TimestampTz idle = segment_steady_clock();

	*rate = (Rate){limit, store, queue, tenant};
	idle -= life_of(rate) + Min(life_of(rate), MAX_IDLE_USECS / IDLE_PERIODS) * IDLE_PERIODS;
	rate_window_read(store, queue->id.key, tenant, idle, &rate->window);

	/* An earlier start, or another server, had a clock that was ahead of this one. */
	if (times[RATE_BURSTS - 1] > segment_steady_clock())
		for (int i = 0; i < RATE_BURSTS; i++)
			times[i] = Min(times[i], segment_created_at());
}

int64
rate_wait(const Rate *rate, TimestampTz now)
{
	TimestampTz since = now;
	int64 count = rate->spent;

	if (rate->limit == 0)
		return 0;
	for (int i = RATE_BURSTS - 1; i >= 0 && count < rate->limit; i--)
	{
		count += rate->window.counts[i];
		since = rate->window.times[i];
	}
	return count < rate->limit ? 0 : Max(since + life_of(rate) - now, 0);
}

/* The burst that, joined to the next, covers the shortest time.  That may be the new one. */
static int
burst_to_join(const RateWindow *window, TimestampTz expired, TimestampTz now)
{
	int64 least = PG_INT64_MAX;
	int best = 0;

	for (int i = 0; i < RATE_BURSTS; i++)
	{
		int64 covered = (i + 1 < RATE_BURSTS ? window->times[i + 1] : now) -
						(i > 0 ? window->times[i - 1] : expired);

		if (covered < least)
		{
			least = covered;
			best = i;
		}
	}
	return best;
}

void
rate_write(Rate *rate)
{
	RateWindow *window = &rate->window;
	TimestampTz now = segment_steady_clock();
	TimestampTz expired = now - life_of(rate);
	bool is_full = window->counts[0] > 0 && window->times[0] > expired;
	int gone = is_full ? burst_to_join(window, expired, now) : 0;
	int32 joined = is_full ? window->counts[gone] : 0;

	for (int i = gone; i + 1 < RATE_BURSTS; i++)
	{
		window->times[i] = window->times[i + 1];
		window->counts[i] = window->counts[i + 1];
	}
	window->times[RATE_BURSTS - 1] = now;
	window->counts[RATE_BURSTS - 1] = rate->spent;
	window->counts[gone] += joined;
	rate->spent = 0;
	rate_window_write(rate->store, rate->queue->id.key, rate->tenant, window);
}
