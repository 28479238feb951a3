/*
 * waiter.c
 *	  The connections that sleep until a queue has a message.
 *
 * Waiters stand in line, and n messages wake the first n of each class.  A waiter joins before it
 * looks for a message, and a waker commits before it looks at the line, so one sees the other.  A
 * waiter that leaves with a wake-up that it has not acted on passes it to the next.
 *
 * While a queue is busy, the last in line are woken instead.  They have only just gone to sleep, so
 * the work stays with a few processes that are still in the processor's caches.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"

#include "base/compat.h"
#include "shmem/stats.h"
#include "shmem/waiter.h"

/* Queues are hashed to lines.  One more line is for those who watch several queues. */
#define LINE_COUNT 256
#define WATCHERS_LINE LINE_COUNT

/* A watcher of more queues than this is woken by every queue of its database. */
#define MAX_WATCHED 16

/* Waiters of further classes are all woken. */
#define MAX_CLASSES 16

/* Slots are numbered by process number plus one.  0 ends a line. */
typedef struct Waiter
{
	Oid database;
	int previous;
	int next;
	bool takes;
	bool woken;
	bool interrupted;
	int64 class;
	int64 wake_key;
	int count;
	QueueId ids[MAX_WATCHED];
} Waiter;

typedef struct Line
{
	int first;
	int last;
} Line;

/* The lock guards everything, but "first" and a waiter's own flags may be read without it. */
typedef struct WaitingRoom
{
	LWLock lock;
	Line lines[LINE_COUNT + 1];
	Waiter waiters[FLEXIBLE_ARRAY_MEMBER];
} WaitingRoom;

/* How many of each class one call has woken. */
typedef struct Tally
{
	int count;
	int64 classes[MAX_CLASSES];
	int64 woken[MAX_CLASSES];
} Tally;

static WaitingRoom *room;
static Line *my_line = NULL;

#define MY_NUMBER (MyProcNumber + 1)

void
waiter_attach(SegmentLayout *layout)
{
	room =
		segment_carve(layout, offsetof(WaitingRoom, waiters) + (MaxBackends + 1) * sizeof(Waiter));
	if (layout->initialize)
		segment_initialize_lock(&room->lock);
}

static Line *
line_of(QueueId id)
{
	return &room->lines[((uint64) id.key >> 4) % LINE_COUNT];
}

static void
join(const QueueId *ids, int count, bool takes, int64 class, int64 wake_key)
{
	Waiter *me = &room->waiters[MY_NUMBER];

	Assert(my_line == NULL);
	my_line = count == 1 ? line_of(ids[0]) : &room->lines[WATCHERS_LINE];
	*me = (Waiter){.database = MyDatabaseId, .takes = takes, .class = class, .count = count};
	me->wake_key = wake_key;
	memcpy(me->ids, ids, Min(count, MAX_WATCHED) * sizeof(QueueId));

	LWLockAcquire(&room->lock, LW_EXCLUSIVE);
	me->previous = my_line->last;
	*(my_line->last != 0 ? &room->waiters[my_line->last].next : &my_line->first) = MY_NUMBER;
	my_line->last = MY_NUMBER;
	LWLockRelease(&room->lock);
}

void
waiter_join_line(QueueId id, int64 class)
{
	join(&id, 1, true, class, NO_WAKE_KEY);
}

void
waiter_watch(const QueueId *ids, int count, int64 wake_key)
{
	join(ids, count, false, 0, wake_key);
}

uint32
waiter_event(void)
{
	static uint32 event = 0;

	if (event == 0)
		event = WaitEventExtensionNew("JmsqMessage");
	return event;
}

void
waiter_rearm(void)
{
	LWLockAcquire(&room->lock, LW_EXCLUSIVE);
	room->waiters[MY_NUMBER].woken = false;
	LWLockRelease(&room->lock);
}

bool
waiter_is_woken(void)
{
	return ((volatile Waiter *) &room->waiters[MY_NUMBER])->woken;
}

bool
waiter_is_interrupted(void)
{
	return ((volatile Waiter *) &room->waiters[MY_NUMBER])->interrupted;
}

void
waiter_leave(bool pass_on)
{
	Waiter *me;

	if (my_line == NULL)
		return;
	me = &room->waiters[MY_NUMBER];

	LWLockAcquire(&room->lock, LW_EXCLUSIVE);
	*(me->previous != 0 ? &room->waiters[me->previous].next : &my_line->first) = me->next;
	*(me->next != 0 ? &room->waiters[me->next].previous : &my_line->last) = me->previous;
	LWLockRelease(&room->lock);
	my_line = NULL;

	if (me->takes && (pass_on || me->woken))
		waiter_wake(me->ids[0], (int) pass_on + (int) me->woken);
}

static bool
waits_for(const Waiter *waiter, QueueId id)
{
	if (waiter->database != MyDatabaseId)
		return false;
	if (waiter->count > MAX_WATCHED)
		return true;
	for (int i = 0; i < waiter->count; i++)
		if (queue_id_equal(waiter->ids[i], id))
			return true;
	return false;
}

/* Counts one more of the class as woken, unless there are enough. */
static bool
tally_admit(Tally *tally, int64 class, int64 limit)
{
	int i = 0;

	while (i < tally->count && tally->classes[i] != class)
		i++;
	if (i == MAX_CLASSES)
		return true;
	if (i == tally->count)
	{
		tally->classes[tally->count++] = class;
		tally->woken[i] = 0;
	}
	return tally->woken[i]++ < limit;
}

static void
set_latch(int number)
{
	SetLatch(&GetPGProcByNumber(number - 1)->procLatch);
}

static void
wake_line(Line *line, QueueId id, int64 messages)
{
	Tally tally;
	int first_woken = 0;
	bool from_last;

	if (((volatile Line *) line)->first == 0)
		return;

	tally.count = 0;
	from_last = stats_is_busy(id);
	LWLockAcquire(&room->lock, LW_EXCLUSIVE);
	for (int number = from_last ? line->last : line->first; number != 0;
		 number = from_last ? room->waiters[number].previous : room->waiters[number].next)
	{
		Waiter *waiter = &room->waiters[number];

		if (waiter->woken || !waits_for(waiter, id) ||
			(waiter->takes && !tally_admit(&tally, waiter->class, messages)))
			continue;
		waiter->woken = true;

		/* Mostly there is one, and it should not wake up to find the lock taken. */
		if (first_woken == 0)
			first_woken = number;
		else
			set_latch(number);
	}
	LWLockRelease(&room->lock);
	if (first_woken != 0)
		set_latch(first_woken);
}

void
waiter_wake(QueueId id, int64 messages)
{
	pg_memory_barrier();
	wake_line(line_of(id), id, messages);
	wake_line(&room->lines[WATCHERS_LINE], id, messages);
}

void
waiter_wake_database(void)
{
	LWLockAcquire(&room->lock, LW_EXCLUSIVE);
	for (Line *line = room->lines; line <= &room->lines[WATCHERS_LINE]; line++)
		for (int number = line->first; number != 0; number = room->waiters[number].next)
			if (room->waiters[number].database == MyDatabaseId)
			{
				room->waiters[number].woken = true;
				set_latch(number);
			}
	LWLockRelease(&room->lock);
}

bool
waiter_interrupt(int64 wake_key)
{
	bool found = false;

	LWLockAcquire(&room->lock, LW_EXCLUSIVE);
	for (Line *line = room->lines; line <= &room->lines[WATCHERS_LINE]; line++)
		for (int number = line->first; number != 0; number = room->waiters[number].next)
		{
			Waiter *waiter = &room->waiters[number];

			if (waiter->database != MyDatabaseId || waiter->wake_key != wake_key)
				continue;
			waiter->interrupted = waiter->woken = found = true;
			set_latch(number);
		}
	LWLockRelease(&room->lock);
	return found;
}

static int
count_line(const Line *line, QueueId id)
{
	int count = 0;

	for (int number = line->first; number != 0; number = room->waiters[number].next)
		if (room->waiters[number].count <= MAX_WATCHED && waits_for(&room->waiters[number], id))
			count++;
	return count;
}

int
waiter_count(QueueId id)
{
	int count;

	LWLockAcquire(&room->lock, LW_SHARED);
	count = count_line(line_of(id), id) + count_line(&room->lines[WATCHERS_LINE], id);
	LWLockRelease(&room->lock);
	return count;
}
