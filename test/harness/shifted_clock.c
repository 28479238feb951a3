/*
 * shifted_clock.c
 *	  Preloaded into a server, shifts its wall clock by the length in seconds of a file.
 *
 * libfaketime cannot do this: PostgreSQL 15 starts its workers from a signal handler, where that
 * library gives the true time, and they go on seeing it.  A sparse file's length can be changed and
 * read atomically, and in a signal handler too.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>

static const char *path;

/* The server writes its process titles over the environment. */
__attribute__((constructor)) static void
find_file(void)
{
	const char *value = getenv("JMSQ_CLOCK_SHIFT_FILE");

	path = value != NULL ? strdup(value) : NULL;
}

int
gettimeofday(struct timeval *restrict tv, void *restrict tz)
{
	struct timespec now;
	struct stat file;

	clock_gettime(CLOCK_REALTIME, &now);
	tv->tv_sec = now.tv_sec + (path != NULL && stat(path, &file) == 0 ? file.st_size : 0);
	tv->tv_usec = now.tv_nsec / 1000;
	return 0;
}
